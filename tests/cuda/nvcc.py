#!/usr/bin/env python3
"""Stands in for `tintype run`, so that conformance.py can check emitted files. It needs nvcc and an NVIDIA GPU.

    TINTYPE=BINARY conformance.py check tests/cuda/nvcc.py PATH...

It builds the `.cu` alone, and calls its host function with nothing but what the file itself says. It doesn't print.
"""

from __future__ import annotations

import ast
import ctypes
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

PORT = re.compile(r"^//   \w+: (\w+)(\[.*?\]), strides (\[.*?\]), (\d+) bytes$", re.MULTILINE)
OTHER_MEMORY = re.compile(r"^//   \w+: (\d+) bytes for the messages", re.MULTILINE)


@dataclass
class Port:
    """An input's or an output's memory on the host, and the elements within it."""

    memory: Any
    elements: Any

    @classmethod
    def parse(cls, type_: str, extents: str, strides: str, size: str) -> Port:
        dtype = np.dtype("bool" if type_ == "bool" else f"{type_[0]}{int(type_[1:]) // 8}")
        # The padding is noise, since it is never data.
        memory = np.full(int(size), 0xA5, np.uint8)
        steps = [stride * dtype.itemsize for stride in ast.literal_eval(strides)]
        return cls(memory, np.ndarray(ast.literal_eval(extents)[::-1], dtype, memory, strides=steps[::-1]))


class Driver:
    def __init__(self) -> None:
        self.library, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self.library, function)(*arguments):
            sys.exit(f"{function} gave {status}")

    def upload(self, memory: Any) -> ctypes.c_void_p:
        pointer, size = ctypes.c_void_p(), ctypes.c_size_t(memory.size)
        if memory.size:
            self.call("cuMemAlloc_v2", ctypes.byref(pointer), size)
            self.call("cuMemcpyHtoD_v2", pointer, memory.ctypes, size)
        return pointer


def planned_params(code: str) -> list[object]:
    """The values that the file was emitted with, for those that its host function takes."""
    members = {name: (type_, value) for type_, name, value in re.findall(r"^    (\w+) (\w+) = (.*?)[uf]?;", code, re.M)}
    values: list[Any] = []
    for name, source in re.findall(r"^    params\.(\w+) = (.*);", code, re.MULTILINE):
        type_, value = members[name]
        number = float(value) if type_ == "float" else int(value.replace("(-2147483647 - 1)", "-2147483648"))
        if ">> 32" in source:
            values[-1] = ctypes.c_int64(int(number) << 32 | values[-1].value & 0xFFFFFFFF)
        else:
            values.append(ctypes.c_float(number) if type_ == "float" else ctypes.c_int(int(number)))
    return values


def main(file: str, options: list[str]) -> None:
    def paths(flag: str) -> dict[str, str]:
        return {option.split("=")[1]: option.split("=", 2)[2] for option in options if option.startswith(flag)}

    inputs, outputs = paths("--in="), paths("--out=")
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(folder, "pipeline.cu"), Path(folder, "pipeline.so")
        emit = [os.environ["TINTYPE"], "emit", file, "--target=cuda", f"--out={source}"]
        subprocess.run([*emit, *(option for option in options if not option.startswith("--out="))], check=True)
        nvcc = "nvcc --use_fast_math -arch=native --Werror=all-warnings -shared -Xcompiler=-fPIC -o"
        subprocess.run([*nvcc.split(), built, source], check=True)
        code, library = source.read_text(), ctypes.CDLL(str(built))

    ports = [Port.parse(*found) for found in PORT.findall(code)]
    for port, path in zip(ports, inputs.values(), strict=False):
        port.elements[...] = np.load(path)
    prefix = re.findall(r"cudaError_t (\w+)_launch", code)[0]
    sizes = [*map(int, OTHER_MEMORY.findall(code)), getattr(library, f"{prefix}_scratch_bytes")()]

    driver, stream = Driver(), ctypes.c_void_p()
    pointers = [driver.upload(port.memory) for port in ports]
    others = [driver.upload(np.full(size, 0xA5, np.uint8)) for size in sizes]
    driver.call("cuStreamCreate", ctypes.byref(stream), 0)
    if status := getattr(library, f"{prefix}_launch")(*pointers, *planned_params(code), *others, stream):
        sys.exit(f"{prefix}_launch gave {status}")
    driver.call("cuStreamSynchronize", stream)
    for port, pointer, path in zip(ports[len(inputs) :], pointers[len(inputs) :], outputs.values(), strict=True):
        driver.call("cuMemcpyDtoH_v2", port.memory.ctypes, pointer, ctypes.c_size_t(port.memory.size))
        np.save(path, port.elements)


if __name__ == "__main__":
    main(sys.argv[2], sys.argv[3:]) if sys.argv[1:2] == ["run"] else sys.exit(__doc__)
