static __device__ __forceinline__ unsigned pack_halves(float low, float high) {
#if __CUDA_ARCH__ >= 800
    unsigned bits;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
#else
    unsigned short first, second;
    asm("cvt.rn.f16.f32 %0, %2; cvt.rn.f16.f32 %1, %3;" : "=h"(first), "=h"(second) : "f"(low), "f"(high));
    return first | unsigned(second) << 16;
#endif
}
