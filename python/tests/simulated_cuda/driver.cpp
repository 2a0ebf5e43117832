// Stands in for NVIDIA's driver and NVRTC. Device memory is the host's, a cubin is its source, and g++ compiles that.
// Work runs as it is queued, except in the stream CAPTURED, which keeps it for `replay`.

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

struct Three { unsigned x, y, z; };
struct Function { void (*launch)(Three, Three, char**); std::vector<size_t> (*sizes)(); };
struct KernelNode { Function* function; Three grid, block; unsigned shared; void** arguments; };
struct ClearNode { char* start; size_t pitch; unsigned value, element; size_t width; };
using Work = std::function<void()>;
using Graph = std::vector<Work>;

const size_t CAPTURED = 7;
const int RELAXED = 2, INVALID_VALUE = 1, NO_BINARY = 209, CAPTURE_UNSUPPORTED = 900;

static Graph captured;
static thread_local int capture_mode;
static thread_local size_t context;

extern "C" {
// For the tests to read, and to set.
int launches, graph_launches, waits, allocations, is_capturing;
size_t last_stream;

void replay() { for (auto& work : captured) work(); }
}

static int queue(size_t stream, Work work) {
    last_stream = stream;
    stream == CAPTURED ? captured.push_back(work) : work();
    return context == 1 ? 0 : INVALID_VALUE;
}

static Work launch(Function* function, Three grid, Three block, void** given) {
    std::vector<std::string> arguments;
    for (size_t size : function->sizes()) arguments.emplace_back((char*)*given++, size);
    return [=]() mutable {
        std::vector<char*> pointers;
        for (auto& argument : arguments) pointers.push_back(argument.data());
        function->launch(grid, block, pointers.data());
    };
}

static int wait(size_t stream) { return waits++, stream == CAPTURED ? CAPTURE_UNSUPPORTED : 0; }
static int unsafe_call() { return is_capturing && capture_mode != RELAXED ? CAPTURE_UNSUPPORTED : 0; }

#define SUCCEED(declaration, ...) extern "C" int declaration { __VA_ARGS__; return 0; }
#define API extern "C" int

SUCCEED(cuDriverGetVersion(int* version), *version = 13000)
SUCCEED(cuInit())
SUCCEED(cuDeviceGetCount(int* count), *count = 1)
SUCCEED(cuDeviceGet(int* device), *device = 0)
// The compute capability, the shared memory, the warp, the grid, the watchdog and whether it is integrated.
SUCCEED(cuDeviceGetAttribute(int* value, int which),
        *value = which == 75 ? 8 : which == 97 || which == 6 ? 65535 : which == 10 ? 32
               : which == 76 || which == 17 || which == 18 ? 0 : 1024)
SUCCEED(cuDeviceTotalMem_v2(size_t* bytes), *bytes = 1 << 30)
SUCCEED(cuDeviceGetName(char* name), strcpy(name, "Simulated"))
SUCCEED(cuDeviceGetUuid_v2(char* uuid), memset(uuid, 7, 16))
SUCCEED(cuDevicePrimaryCtxRetain(size_t* primary), *primary = 1)
SUCCEED(cuCtxGetCurrent(size_t* current), *current = context)
SUCCEED(cuCtxSetCurrent(size_t current), context = current)
SUCCEED(cuGetErrorString(int, const char** text), *text = "a simulated error")
SUCCEED(cuThreadExchangeStreamCaptureMode(int* mode), std::swap(*mode, capture_mode))
SUCCEED(cuStreamCreate(size_t* stream), *stream = 100)
SUCCEED(cuStreamIsCapturing(size_t stream, int* status), *status = stream == CAPTURED)
API cuCtxSynchronize() { return is_capturing ? CAPTURE_UNSUPPORTED : 0; }
API cuStreamSynchronize(size_t stream) { return wait(stream); }
API cuStreamQuery(size_t stream) { return wait(stream); }

API cuMemAlloc_v2(void** start, size_t bytes) { return allocations++, posix_memalign(start, 256, bytes) + unsafe_call(); }
SUCCEED(cuMemFree_v2(void* start), allocations--, free(start))
API cuMemsetD8Async(void* to, char value, size_t bytes, size_t stream) { return queue(stream, [=] { memset(to, value, bytes); }); }
API cuMemcpyAsync(void* to, void* from, size_t bytes, size_t stream) { return queue(stream, [=] { memcpy(to, from, bytes); }); }
API cuMemcpyHtoDAsync_v2(void* to, void* from, size_t bytes, size_t stream) { return cuMemcpyAsync(to, from, bytes, stream); }
API cuMemcpyDtoHAsync_v2(void* to, void* from, size_t bytes, size_t stream) { return cuMemcpyAsync(to, from, bytes, stream); }

API cuModuleLoadData(std::string** module, const char* source) { return *module = new std::string(source), unsafe_call(); }
SUCCEED(cuModuleUnload(std::string* module), delete module)
SUCCEED(cuFuncSetAttribute())
API cuModuleGetFunction(Function** function, std::string* module, const char* name) {
    std::string path = SCRATCH "/" + std::to_string(std::hash<std::string>()(*module));
    std::ofstream(path + ".cpp") << *module
        << "extern \"C\" void launch(Three grid, Three block, char** given) { run(" << name << ", grid, block, given); }\n"
        << "extern \"C\" std::vector<size_t> sizes() { return argument_sizes(" << name << "); }\n";
    std::string flags = "-std=c++20 -w -shared -fPIC -fsanitize=alignment -fsanitize-undefined-trap-on-error -include " HEADER;
    if (system(("g++ " + flags + " '" + path + ".cpp' -o '" + path + ".so'").c_str())) return NO_BINARY;
    void* library = dlopen((path + ".so").c_str(), RTLD_NOW);
    *function = new Function{(decltype(Function::launch))dlsym(library, "launch"), (decltype(Function::sizes))dlsym(library, "sizes")};
    return 0;
}
API cuLaunchKernel(Function* function, unsigned x, unsigned y, unsigned z, unsigned i, unsigned j, unsigned k, unsigned,
                   size_t stream, void** arguments) {
    return launches++, queue(stream, launch(function, {x, y, z}, {i, j, k}, arguments));
}

SUCCEED(cuGraphCreate(Graph** graph), *graph = new Graph)
SUCCEED(cuGraphDestroy(Graph* graph), delete graph)
SUCCEED(cuGraphInstantiateWithFlags(Graph** executable, Graph* graph), *executable = new Graph(*graph))
SUCCEED(cuGraphExecDestroy(Graph* executable), delete executable)
SUCCEED(cuGraphAddKernelNode_v2(void*, Graph* graph, void*, size_t, KernelNode* it),
        graph->push_back(launch(it->function, it->grid, it->block, it->arguments)))
SUCCEED(cuGraphAddMemsetNode(void*, Graph* graph, void*, size_t, ClearNode* it),
        graph->push_back([node = *it] { memset(node.start, node.value, node.width); }))
API cuGraphLaunch(Graph* graph, size_t stream) {
    if (stream == CAPTURED) return CAPTURE_UNSUPPORTED;
    return graph_launches++, queue(stream, [=] { for (auto& work : *graph) work(); });
}

SUCCEED(nvrtcVersion(int* major, int* minor), *major = 13, *minor = 0)
SUCCEED(nvrtcGetNumSupportedArchs(int* count), *count = 1)
SUCCEED(nvrtcGetSupportedArchs(int* list), *list = 80)
SUCCEED(nvrtcCreateProgram(std::string** program, const char* source), *program = new std::string(source))
SUCCEED(nvrtcCompileProgram())
SUCCEED(nvrtcDestroyProgram(std::string** program), delete *program)
SUCCEED(nvrtcGetCUBINSize(std::string* program, size_t* size), *size = program->size() + 1)
SUCCEED(nvrtcGetCUBIN(std::string* program, char* cubin), strcpy(cubin, program->c_str()))
SUCCEED(nvrtcGetPTXSize(void*, size_t* size), *size = 0)
SUCCEED(nvrtcGetPTX())
SUCCEED(nvrtcGetProgramLogSize())
SUCCEED(nvrtcGetProgramLog())
