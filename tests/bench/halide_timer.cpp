// Times a pipeline that Halide compiled ahead of time, as a `processes.Timer`: PROGRAM OUTPUT.npy NAME=INPUT.npy ...
//
// The inputs come in the order of their declarations. Extents and params are the export's estimates.

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <deque>
#include <fstream>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

#include "HalideBuffer.h"
#include "HalideRuntimeCuda.h"
#include "pipeline.h"

using Buffer = Halide::Runtime::Buffer<>;

constexpr double ROTATION_BYTES = 200e6, BATCH_SECONDS = 0.025;
constexpr int MOST_SETS = 1024, BATCHES = 7;

static void check(int status, const char *what) {
    if (status != 0) {
        std::cerr << "error: " << what << " gave status " << status << std::endl;
        std::_Exit(1);
    }
}

#if ON_CUDA
extern "C" {
int halide_cuda_acquire_context(void *user_context, void **context, bool create);
int halide_cuda_release_context(void *user_context);
}

// The driver is found at run time, so that building needs no toolkit.
template <typename... Arguments>
static void cuda(const char *name, Arguments... arguments) {
    void *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    check(function ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1, name);
}

// The default stream can't be captured into a graph.
static void *stream;

static void open_stream() {
    void *context;
    check(halide_cuda_acquire_context(nullptr, &context, true), "opening CUDA");
    halide_cuda_release_context(nullptr);
    cuda("cuCtxSetCurrent", context);
    cuda("cuStreamCreate", &stream, 0u);
    halide_set_cuda_get_stream([](void *, void *, void **result) { return *result = stream, 0; });
    halide_reuse_device_allocations(nullptr, true);
}
#endif

// The arguments of one run. The output is the last buffer.
struct Set {
    std::deque<Buffer> buffers;
    std::vector<void *> arguments;
    size_t bytes = 0;

    explicit Set(char **inputs) {
        const halide_filter_metadata_t *metadata = pipeline_metadata();
        for (int index = 0; index < metadata->num_arguments; index++) {
            const halide_filter_argument_t &argument = metadata->arguments[index];
            if (argument.kind == halide_argument_kind_input_scalar) {
                arguments.push_back(const_cast<halide_scalar_value_t *>(argument.scalar_estimate));
                continue;
            }
            std::vector<int> extents;
            for (int dimension = 0; dimension < argument.dimensions; dimension++) {
                extents.push_back(*argument.buffer_estimates[2 * dimension + 1]);
            }
            Buffer &buffer = buffers.emplace_back(argument.type, extents);
            if (argument.kind == halide_argument_kind_input_buffer) {
                load(std::strchr(*inputs++, '=') + 1, buffer);
            }
            arguments.push_back(buffer.raw_buffer());
            bytes += buffer.size_in_bytes();
        }
    }

    // A .npy file ends in its elements.
    static void load(const char *path, Buffer &buffer) {
        std::ifstream file(path, std::ios::binary);
        file.seekg(-std::streamoff(buffer.size_in_bytes()), std::ios::end);
        check(!file.read(static_cast<char *>(buffer.data()), buffer.size_in_bytes()), path);
        buffer.set_host_dirty();
    }

    void save(const char *path) {
        Buffer &output = buffers.back();
        check(output.copy_to_host(), "copying the output");
        std::string header = std::string("{'descr': '<") + "iuf"[output.type().code];
        header += std::to_string(output.type().bytes()) + "', 'fortran_order': False, 'shape': (";
        for (int dimension = output.dimensions() - 1; dimension >= 0; dimension--) {
            header += std::to_string(output.extent(dimension)) + ",";
        }
        header.append(")}").resize(117, ' ');
        std::ofstream file(path, std::ios::binary);
        file.write("\x93NUMPY\1\0\x76\0", 10) << header << '\n';
        check(!file.write(static_cast<const char *>(output.data()), output.size_in_bytes()), path);
    }

    void run() { check(pipeline_argv(arguments.data()), "the pipeline"); }
    void wait() { check(buffers.back().device_sync(), "waiting for the device"); }
};

static void report(const char *way, const std::function<void()> &submit, size_t runs_in_each, Set &any) {
    auto batch = [&](int count) {
        auto start = std::chrono::steady_clock::now();
        for (int done = 0; done < count; done++) submit();
        any.wait();
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / count;
    };
    int count = 1;
    for (int round = 0; round < 3; round++) count = int(std::ceil(BATCH_SECONDS / batch(count)));
    std::vector<double> seconds(BATCHES);
    std::generate(seconds.begin(), seconds.end(), [&] { return batch(count); });
    std::sort(seconds.begin(), seconds.end());
    double median_ms = 1000 * seconds[BATCHES / 2] / runs_in_each;
    std::cout << "{\"median_ms\": " << median_ms << ", \"way\": \"" << way << "\"}" << std::endl;
}

int main(int, char **argv) {
#if ON_CUDA
    open_stream();
#endif
    std::deque<Set> sets;
    do {
        sets.emplace_back(argv + 2).run();
    } while (sets.size() * sets[0].bytes < ROTATION_BYTES && sets.size() < MOST_SETS);
    sets[0].save(argv[1]);
    sets[0].wait();
    std::cout << "ready" << std::endl;
    if (std::cin.get() == EOF) return 1;

    size_t turn = 0;
    report("plain calls", [&] { sets[turn++ % sets.size()].run(); }, 1, sets[0]);
#if ON_CUDA
    void *graph, *executable;
    cuda("cuStreamBeginCapture_v2", stream, 0);
    for (Set &set : sets) set.run();
    cuda("cuStreamEndCapture", stream, &graph);
    cuda("cuGraphInstantiateWithFlags", &executable, graph, 0ull);
    report("CUDA graph", [&] { cuda("cuGraphLaunch", executable, stream); }, sets.size(), sets[0]);
#endif
    std::_Exit(0);
}
