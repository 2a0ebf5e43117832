// A 16 x 16 sum, as lines that are `stride` vectors apart.
static __device__ __forceinline__ void store_matrix(
    const float* sum, bool is_swizzled, void* tile, int index, int stride, bool is_transposed
) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
        const int row = threadIdx.x / 4 + i / 2 % 2 * 8, column = threadIdx.x % 4 * 2 + i / 4 * 8 + i % 2;
        const int line = is_transposed ? column : row, along = is_transposed ? row : column;
        const int vector = index + line * stride + along / 4;
        float* const to = (float*)tile + 4 * (is_swizzled ? swizzled(vector) : vector) + along % 4;
        if (is_transposed) {
            *to = sum[i];
        } else if (i % 2 == 0) {
            *(float2*)to = make_float2(sum[i], sum[i + 1]);
        }
    }
}
