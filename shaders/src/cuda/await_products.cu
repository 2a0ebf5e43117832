// Waits for the products in flight. The empty statements keep the compiler from reading their sums any earlier.
template <int count>
static __device__ __forceinline__ void await_products(float (&sums)[count]) {
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
    for (int i = 0; i < count; ++i) asm volatile("" : "+f"(sums[i]) :: "memory");
}
