// Closes a batch of copies, and waits for all but the latest `pending` batches.
template <int pending>
static __device__ __forceinline__ void await_copies() {
    asm volatile("cp.async.commit_group; cp.async.wait_group %0;" :: "n"(pending) : "memory");
}
