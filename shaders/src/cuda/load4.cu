// The four words at `4 * index`, in one access.
template <class Four, class Word>
static __device__ __forceinline__ Four load4(const Word* words, int index) { return ((const Four*)words)[index]; }
