static __device__ __forceinline__ int wrapping_sub(int a, int b) { return unsigned(a) - unsigned(b); }
