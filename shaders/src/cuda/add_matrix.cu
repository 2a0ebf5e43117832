static __device__ __forceinline__ void add_matrix(float* total, const float* part) {
#pragma unroll
    for (int i = 0; i < 8; ++i) total[i] += part[i];
}
