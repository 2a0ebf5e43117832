// CUDA 13.0 may negate a chain of maxima that it can see, and then loses a minus on Hopper.
static __device__ __forceinline__ int chained_max(int a, int b) {
    asm("max.s32 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}
