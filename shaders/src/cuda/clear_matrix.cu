static __device__ __forceinline__ void clear_matrix(float* sum) {
#pragma unroll
    for (int i = 0; i < 8; ++i) sum[i] = 0.0f;
}
