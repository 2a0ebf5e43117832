template <class Four, class Word>
static __device__ __forceinline__ void store4(Word* words, int index, Four four) { ((Four*)words)[index] = four; }
