// CUDA 13.0 takes a plain `^` for an addition, and then miscompiles an address that it is part of.
static __device__ __forceinline__ unsigned flip_top_bit(unsigned a) {
    asm("xor.b32 %0, %0, 0x80000000;" : "+r"(a));
    return a;
}
