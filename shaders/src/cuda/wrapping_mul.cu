static __device__ __forceinline__ int wrapping_mul(int a, int b) { return unsigned(a) * unsigned(b); }
