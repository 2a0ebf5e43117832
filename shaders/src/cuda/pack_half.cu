// Unused if its calls all pair up in pack_halves.
[[maybe_unused]] static __device__ __forceinline__ unsigned pack_half(float a) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(a));
    return bits;
}
