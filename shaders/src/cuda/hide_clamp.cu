// `a` as it is. CUDA 13.0 miscompiles a test of whether a clamp that it can see is at one of its ends.
static __device__ __forceinline__ int hide_clamp(int a) {
    int zero;
    asm("mov.u32 %0, %%ctaid.x; shr.s32 %0, %0, 31;" : "=r"(zero));
    return a ^ zero;
}
