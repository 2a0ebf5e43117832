// A 16 x 16 sum, as lines that are `stride` vectors apart.
static __device__ __forceinline__ void store_matrix(
    const float* sum, float* tile, int index, int stride, bool is_transposed
) {
#pragma unroll
    for (int pair = 0; pair < 4; ++pair) {
        const int row = threadIdx.x / 4 + pair % 2 * 8, column = threadIdx.x % 4 * 2 + pair / 2 * 8;
        if (is_transposed) {
            tile[4 * (index + column * stride) + row] = sum[2 * pair];
            tile[4 * (index + (column + 1) * stride) + row] = sum[2 * pair + 1];
        } else {
            *(float2*)(tile + 4 * (index + row * stride) + column) = make_float2(sum[2 * pair], sum[2 * pair + 1]);
        }
    }
}
