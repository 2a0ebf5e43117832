// The probes of bandwidth.wgsl, arithmetic.wgsl and dispatch.wgsl, for CUDA. Those files explain the design.

__device__ unsigned flat_index() {
    return blockIdx.y * 65536 + blockIdx.x * 256 + threadIdx.x;
}

__device__ unsigned noise(unsigned word) {
    const unsigned spread = word * 0x9e3779b1u;
    return (spread ^ (spread >> 15)) * 0x85ebca6bu;
}

__device__ uint4 pattern(unsigned index) {
    return make_uint4(noise(index * 4 + 1), noise(index * 4 + 2), noise(index * 4 + 3), noise(index * 4 + 4));
}

extern "C" __global__ void fill(uint4* destination) {
    destination[flat_index()] = pattern(flat_index());
}

extern "C" __global__ void copy(const uint4* __restrict__ source, uint4* __restrict__ destination) {
    destination[flat_index()] = source[flat_index()];
}

extern "C" __global__ void check(const uint4* source, unsigned* matches) {
    const uint4 found = source[flat_index()], expected = pattern(flat_index());
    if (found.x == expected.x && found.y == expected.y && found.z == expected.z && found.w == expected.w) {
        atomicAdd(matches, 1u);
    }
}

struct Settings {
    float scale;
    float step;
    unsigned rounds;
};

extern "C" __global__ void multiply_add(float* sums, const Settings settings) {
    float chains[16];
    for (int chain = 0; chain < 16; ++chain) chains[chain] = flat_index() % 1024 + chain;
    for (unsigned left = settings.rounds; left > 0; --left) {
#pragma unroll
        for (int step = 0; step < 16 * 16; ++step) {
            chains[step % 16] = fmaf(chains[step % 16], settings.scale, settings.step);
        }
    }
    float sum = 0;
    for (int chain = 0; chain < 16; ++chain) sum += chains[chain];
    sums[flat_index()] = sum;
}

extern "C" __global__ void count(unsigned* dispatches) {
    *dispatches += 1;
}
