// A 16 x 16 operand, whose lines are `stride` vectors apart. Each thread points at 8 elements of one line.
static __device__ __forceinline__ void load_matrix(
    unsigned* to, bool is_right, const unsigned* tile, int index, int stride, bool is_transposed
) {
    const unsigned lane = threadIdx.x;
    const unsigned own = is_transposed ? (lane % 8 + lane / 16 * 8) * stride + lane / 8 % 2 : lane % 16 * stride + lane / 16;
    const unsigned address = unsigned(__cvta_generic_to_shared(tile)) + 16 * swizzled(index + own);
    if (is_right != is_transposed) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
            : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(address) : "memory");
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
            : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(address) : "memory");
    }
}
