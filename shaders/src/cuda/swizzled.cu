// Where a tile keeps the vector at `index`. The vectors in each 128 bytes are permuted, so that those of 8 lines lie in
// different banks. As a sum, it lets the compiler share the permutation between vectors that are 64 apart.
static __device__ __forceinline__ int swizzled(int index) {
    const unsigned low = index & 63;
    return index + int((low ^ low >> 3) - low);
}
