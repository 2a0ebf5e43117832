// A word that other threads may be changing.
template <class Word>
static __device__ __forceinline__ volatile Word& live(Word& word) { return word; }
