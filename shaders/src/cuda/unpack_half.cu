static __device__ __forceinline__ float unpack_half(unsigned bits) {
    float a;
    asm("cvt.f32.f16 %0, %1;" : "=f"(a) : "h"((unsigned short)bits));
    return a;
}
