static __device__ __forceinline__ float precise_tanh(float a) {
    const float s = a * a;
    const float near_zero = a + a * s * (-1.0f / 3 + s * (2.0f / 15 + s * (-17.0f / 315 + s * (62.0f / 2835))));
    return s < 0.09f ? near_zero : 1.0f - __fdividef(2.0f, __expf(2.0f * a) + 1.0f);
}
