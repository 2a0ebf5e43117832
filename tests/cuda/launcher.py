#!/usr/bin/env python3
"""Builds the host function of an emitted `.cu` file against stand-ins for CUDA, and calls it. It needs no GPU.

launcher.py BINARY      needs g++
"""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from pathlib import Path

PIPELINE = """
param gain: f32 = 1 in 0.5..=2.0
param level: u8 = 3
param count: u32 = 1
param half: f16 = 0
param wide: i64 = 0 in -5..=1099511627776
f(x) = f32(x) * gain + f32(level) + f32(count) + f32(half) + f32(wide)
output f[4]
"""

RUNTIME = """
#include <math.h>
#include <stdio.h>
#include <string.h>
enum cudaError_t { cudaSuccess, cudaErrorInvalidValue, cudaErrorLaunchFailure };
typedef void* cudaStream_t;
struct dim3 { dim3(int, int, int) {} };
void f_kernel() {}
cudaError_t next_result;
unsigned words[6];
cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void** arguments, size_t, cudaStream_t) {
    memcpy(words, arguments[1], sizeof words);
    return next_result;
}
"""

MAIN = """
alignas(16) float memory[8];
void call(float* f, float gain, int level, float half, long long wide) {
    memset(words, 0, sizeof words);
    const int status = f_launch(f, gain, level, ~0u, half, wide, nullptr, nullptr);
    printf("%d %x %x %x %x %x %x\\n", status, words[0], words[1], words[2], words[3], words[4], words[5]);
}
int main() { CALLS }
"""

REFUSED = "1 0 0 0 0 0 0"
# Each call, with its status and the params that reach the kernel.
CALLS = [
    ("call(memory, 2, 255, 2051, -5)", "0 40000000 ff ffffffff 45004000 fffffffb ffffffff"),
    ("call(memory, 0.5, 0, -1e-7, 1ll << 40)", "0 3f000000 0 ffffffff b4000000 0 100"),
    ("call(memory, 2.001, 0, 0, 0)", REFUSED),
    ("call(memory, NAN, 0, 0, 0)", REFUSED),
    ("call(memory, 1, 256, 0, 0)", REFUSED),
    ("call(memory, 1, -1, 0, 0)", REFUSED),
    ("call(memory, 1, 0, 65520, 0)", REFUSED),
    ("call(memory, 1, 0, NAN, 0)", REFUSED),
    ("call(memory, 1, 0, 0, -6)", REFUSED),
    ("call(memory + 1, 1, 0, 0, 0)", REFUSED),
    ("next_result = cudaErrorLaunchFailure; call(memory, 1, 0, 0, 0)", "2 3f800000 0 ffffffff 0 0 0"),
]


def main(binary: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        pipeline, source, program = (Path(folder, name) for name in ["f.tin", "f.cpp", "f"])
        pipeline.write_text(PIPELINE)
        code = subprocess.check_output([binary, "emit", pipeline, "--target=cuda"], text=True)
        host = re.findall(r"^struct Params \{.*?^\};\n|^#ifndef __CUDACC_RTC__.*", code, re.MULTILINE | re.DOTALL)
        calls = "".join(f"{call};" for call, _ in CALLS)
        source.write_text("".join([RUNTIME, *host, MAIN.replace("CALLS", calls)]))
        subprocess.run(["g++", "-Wall", "-Wtype-limits", "-Werror", source, "-o", program], check=True)
        lines = subprocess.check_output([program], text=True).splitlines()
    faults = [(call, line) for (call, expected), line in zip(CALLS, lines, strict=True) if line != expected]
    for call, line in faults:
        print(f"{call} gave {line}")
    print(f"{len(CALLS) - len(faults)} calls were right, {len(faults)} wrong")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
