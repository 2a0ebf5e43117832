// How wgmma is told of a swizzled operand, whose panels are `stride` vectors apart. The tile is aligned to 1 KiB.
static __device__ __forceinline__ unsigned long long panels(const unsigned* tile, int index, unsigned stride) {
    const unsigned start = (unsigned(__cvta_generic_to_shared(tile)) >> 4 & 0x3fff) + index;
    const unsigned eight_lines = 64, swizzle_128_bytes = 1u << 30;
    return (unsigned long long)(eight_lines | swizzle_128_bytes) << 32 | (start + (stride << 16));
}
