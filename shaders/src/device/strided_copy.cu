// Copies a box between two layouts with any strides. Dimension 0 is shared out among the lanes of a row, and the others
// are flattened into rows, so a thread divides once for all its elements.

const int MAX_RANK = 17;
const int UNROLL = 8;

struct Copy {
    char* to;
    const char* from;
    long long to_strides[MAX_RANK];
    long long from_strides[MAX_RANK];
    unsigned extents[MAX_RANK];
    unsigned rank;
    unsigned rows;
    // The bytes that move at a time. Every address is a multiple of it.
    unsigned unit;
    // A row has 2^lane_bits threads.
    unsigned lane_bits;
};

template <typename T>
__device__ __forceinline__ void copy_row(const Copy& copy, char* to, const char* from) {
    const long long lanes = 1 << copy.lane_bits, lane = threadIdx.x & (lanes - 1), length = copy.extents[0];
    for (long long start = blockIdx.y * lanes * UNROLL + lane; start < length; start += gridDim.y * lanes * UNROLL) {
        T values[UNROLL];
#pragma unroll
        for (int step = 0; step < UNROLL; step++) {
            const long long x = start + step * lanes;
            if (x < length) values[step] = *(const T*)(from + x * copy.from_strides[0]);
        }
#pragma unroll
        for (int step = 0; step < UNROLL; step++) {
            const long long x = start + step * lanes;
            if (x < length) *(T*)(to + x * copy.to_strides[0]) = values[step];
        }
    }
}

extern "C" __global__ void strided_copy(const Copy copy) {
    unsigned row = blockIdx.x * (blockDim.x >> copy.lane_bits) + (threadIdx.x >> copy.lane_bits);
    if (row >= copy.rows) return;
    char* to = copy.to;
    const char* from = copy.from;
#pragma unroll
    for (int dimension = 1; dimension < MAX_RANK; dimension++) {
        if (dimension >= copy.rank) break;
        const long long index = row % copy.extents[dimension];
        row /= copy.extents[dimension];
        to += index * copy.to_strides[dimension];
        from += index * copy.from_strides[dimension];
    }
    switch (copy.unit) {
        case 1: copy_row<unsigned char>(copy, to, from); break;
        case 2: copy_row<unsigned short>(copy, to, from); break;
        case 4: copy_row<unsigned>(copy, to, from); break;
        case 8: copy_row<unsigned long long>(copy, to, from); break;
        default: copy_row<uint4>(copy, to, from);
    }
}
