static __device__ __forceinline__ float field_to_float(unsigned word, unsigned bytes) {
    return __uint_as_float(__byte_perm(0x4b000000u, word, bytes)) - 8388608.0f;
}
