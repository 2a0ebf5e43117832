// CUDA 13.0 may negate a chain of minima that it can see, and then loses a minus on Hopper.
static __device__ __forceinline__ int chained_min(int a, int b) {
    asm("min.s32 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}
