static __device__ __forceinline__ float precise_tanh(float a) {
    const float e = expm1f(2.0f * fminf(a, 10.0f));
    return e / (e + 2.0f);
}
