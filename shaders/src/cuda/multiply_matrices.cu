// sum += left * right, for 16 x 16 matrices that are spread over a warp. It takes sm_80 or later.
static __device__ __forceinline__ void multiply_matrices(float* sum, const unsigned* left, const unsigned* right) {
#pragma unroll
    for (int half = 0; half < 2; ++half, sum += 4, right += 2) {
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
            : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), "r"(right[1]));
    }
}
