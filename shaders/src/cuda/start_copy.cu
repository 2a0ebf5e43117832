// Starts to copy the first `halves` of a vector's 8 to shared memory, with zeros after them.
static __device__ __forceinline__ void start_copy(unsigned* tile, int index, const unsigned* words, int from, int halves) {
    const unsigned address = unsigned(__cvta_generic_to_shared(tile)) + 16 * swizzled(index);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
        :: "r"(address), "l"((const uint4*)words + from), "r"(2 * min(unsigned(halves), 8u)) : "memory");
}
