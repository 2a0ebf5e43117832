static __device__ __forceinline__ int to_int(float a) { return min(__float2int_rz(a), 2147483520); }
