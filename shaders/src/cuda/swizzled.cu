// Where a tile keeps the vector at `index`. The vectors in each 128 bytes are permuted, so that those of 8 lines lie in
// different banks. As a sum, it lets the compiler share the permutation between neighbours.
static __device__ __forceinline__ int swizzled(int index) { return index + ((index ^ index >> 3) & 7) - (index & 7); }
