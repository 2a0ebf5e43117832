// CUDA 13.0 can miscompile two branches that end alike, by merging their ends. This costs no instruction.
static __device__ __forceinline__ void keep_apart() { asm volatile(""); }
