static __device__ __forceinline__ int wrapping_abs(int a) { return a < 0 ? 0u - unsigned(a) : unsigned(a); }
