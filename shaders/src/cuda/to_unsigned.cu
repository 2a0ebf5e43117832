static __device__ __forceinline__ unsigned to_unsigned(float a) { return min(__float2uint_rz(a), 4294967040u); }
