// Lets g++ compile a kernel that has no barrier, and runs its threads one after another.

#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
// The helpers that are one line of PTX on their arguments `a` and `b`.
#define asm(...) a = ptx(#__VA_ARGS__, a, b)
const int b = 0;
static int ptx(const char* text, int a, int b) {
    return strstr(text, "xor") ? a ^ 0x80000000 : strstr(text, "min") ? std::min(a, b) : std::max(a, b);
}

template <class T>
struct alignas(16) Four { T x, y, z, w; };
using float4 = Four<float>;
using int4 = Four<int>;
using uint4 = Four<unsigned>;
static const auto make_float4 = [](float x, float y, float z, float w) { return float4{x, y, z, w}; };
static const auto make_int4 = [](int x, int y, int z, int w) { return int4{x, y, z, w}; };
static const auto make_uint4 = [](unsigned x, unsigned y, unsigned z, unsigned w) { return uint4{x, y, z, w}; };

struct Three { unsigned x, y, z; };
static Three gridDim, blockDim, blockIdx, threadIdx;

template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
template <class T> T atomicAdd(T* at, T value) { return std::exchange(*at, *at + value); }
template <class T> T atomicOr(T* at, T value) { return std::exchange(*at, *at | value); }
static unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
static float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }

template <class... Argument>
std::vector<size_t> argument_sizes(void (*)(Argument...)) { return {sizeof(Argument)...}; }

template <class... Argument>
void run(void (*kernel)(Argument...), Three grid, Three block, char** arguments) {
    gridDim = grid, blockDim = block;
    auto each = [](Three& index, Three count, auto body) {
        for (index.z = 0; index.z < count.z; index.z++)
            for (index.y = 0; index.y < count.y; index.y++)
                for (index.x = 0; index.x < count.x; index.x++) body();
    };
    [&]<size_t... At>(std::index_sequence<At...>) {
        each(blockIdx, grid, [&] { each(threadIdx, block, [&] { kernel(*(Argument*)arguments[At]...); }); });
    }(std::index_sequence_for<Argument...>());
}
