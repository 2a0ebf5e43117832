#!/usr/bin/env python3
"""Compiles kernels to AMD's machine code, with Mesa's `radeon` Vulkan driver. It needs no GPU.

    amd.py BINARY [PATH...]      needs numpy and Mesa's Vulkan drivers

It takes the cases in `conformance`, `numbers` and this folder. wgpu can't open the driver's imaginary GPUs, so this
gives it the SPIR-V of `tintype emit` through Vulkan's own functions. Nothing is run.
"""

from __future__ import annotations

import ctypes
import os
import struct
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "conformance"))

from conformance import Case
from emitted import accepted_cases, emit

# GCN, with waves of 64 threads, and RDNA 2, with waves of 32. The cases take turns between them.
FAMILIES = ["polaris10", "navi21"]
BINDINGS = 32
STORAGE_BUFFER, UNIFORM_BUFFER, COMPUTE_STAGE = 7, 6, 0x20
OP_ENTRY_POINT, OP_FUNCTION, OP_VARIABLE, OP_ACCESS_CHAIN, OP_DECORATE = 15, 54, 59, 65, 71
UNIFORM_CLASS, BINDING_DECORATION = 2, 33


class Vulkan:
    """A device of the first adapter. Structures are packed by `struct`, whose native layout is C's."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libvulkan.so.1")
        self.alive: list[ctypes.Array[ctypes.c_char]] = []
        application = self.pack("IPPIPII", 0, 0, 0, 0, 0, 0, 1 << 22 | 1 << 12)
        instance = self.create("vkCreateInstance", self.pack("IPIPIPIP", 1, 0, 0, application, 0, 0, 0, 0), 0)
        adapter = self.create("vkEnumeratePhysicalDevices", instance, self.pack("I", 1))
        properties = self.pack("1024x")
        self.library.vkGetPhysicalDeviceProperties(ctypes.c_void_p(adapter), ctypes.c_void_p(properties))
        self.name = ctypes.string_at(properties + 20).decode()
        queue = self.pack("IPIIIP", 2, 0, 0, 0, 1, self.pack("f", 1.0))
        self.device = self.create("vkCreateDevice", adapter, self.pack("IPIIPIPIPP", 3, 0, 0, 1, queue, *[0] * 5), 0)

    def keep(self, contents: bytes) -> int:
        self.alive.append(ctypes.create_string_buffer(contents))
        return ctypes.addressof(self.alive[-1])

    def pack(self, layout: str, *members: float) -> int:
        return self.keep(struct.pack(layout, *members))

    def create(self, function: str, *arguments: int) -> int:
        """Calls a function whose last argument receives a handle."""
        handle = ctypes.c_void_p()
        if status := getattr(self.library, function)(*map(ctypes.c_void_p, arguments), ctypes.byref(handle)):
            raise RuntimeError(f"{function} gave {status}")
        return handle.value or 0

    def layout(self, uniform: int | None) -> int:
        """With the params at binding `uniform`, and storage buffers at the others."""
        kinds = [UNIFORM_BUFFER if binding == uniform else STORAGE_BUFFER for binding in range(BINDINGS)]
        bindings = b"".join(struct.pack("IIIIP", *each, 1, COMPUTE_STAGE, 0) for each in enumerate(kinds))
        description = self.pack("IPIIP", 32, 0, 0, BINDINGS, self.keep(bindings))
        group = self.pack("P", self.create("vkCreateDescriptorSetLayout", self.device, description, 0))
        return self.create("vkCreatePipelineLayout", self.device, self.pack("IPIIPIP", 30, 0, 0, 1, group, 0, 0), 0)

    def compile(self, spirv: bytes) -> None:
        description = self.pack("IPINP", 16, 0, 0, len(spirv), self.keep(spirv))
        module = self.create("vkCreateShaderModule", self.device, description, 0)
        for name, uniform in entry_points(spirv):
            stage = struct.pack("IPIIPPP", 18, 0, 0, COMPUTE_STAGE, module, self.keep(name), 0)
            pipeline = struct.pack("IPI0P", 29, 0, 0) + stage + struct.pack("PPi", self.layout(uniform), 0, 0)
            self.create("vkCreateComputePipelines", self.device, 0, 1, self.keep(pipeline), 0)


def instructions(spirv: bytes) -> Iterator[tuple[int, tuple[int, ...]]]:
    offset = 20
    while offset < len(spirv):
        opcode, words = struct.unpack_from("<HH", spirv, offset)
        yield opcode, struct.unpack_from(f"<{words - 1}I", spirv, offset + 4)
        offset += 4 * words


def entry_points(spirv: bytes) -> list[tuple[bytes, int | None]]:
    """The name of each, and the binding of its params."""
    names, bindings, uniforms, used, function = {}, {}, set(), {}, 0
    for opcode, operands in instructions(spirv):
        if opcode == OP_ENTRY_POINT:
            names[operands[1]] = struct.pack(f"<{len(operands) - 2}I", *operands[2:]).split(b"\0")[0]
        elif opcode == OP_DECORATE and operands[1] == BINDING_DECORATION:
            bindings[operands[0]] = operands[2]
        elif opcode == OP_VARIABLE and operands[2] == UNIFORM_CLASS:
            uniforms.add(operands[1])
        elif opcode == OP_FUNCTION:
            function = operands[1]
        elif opcode == OP_ACCESS_CHAIN and operands[2] in uniforms:
            used[function] = bindings[operands[2]]
    return [(name, used.get(function)) for function, name in names.items()]


def compile_input() -> None:
    """Runs in a process of its own, since the driver's compiler aborts on what it can't handle."""
    vulkan = Vulkan()
    if os.environ["RADV_FORCE_FAMILY"].upper() not in vulkan.name:
        sys.exit(f"the adapter is {vulkan.name}")
    vulkan.compile(sys.stdin.buffer.read())


def fault(binary: str, case: Case, family: str) -> str:
    """At the size at which the case is timed, or else at that of its first run."""
    timed = [dict(pair.split("=") for pair in line.split(",") if pair) for line in case.headers("bench")]
    emitted = emit(binary, case, "spirv", (timed or case.runs)[0])
    if emitted.returncode:
        return emitted.stderr.decode()
    drivers = ":".join(map(str, Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json")))
    chosen = {"VK_DRIVER_FILES": drivers, "VK_ICD_FILENAMES": drivers, "RADV_FORCE_FAMILY": family}
    environment = os.environ | chosen | {"RADV_DEBUG": "shaders,nocache", "NODEVICE_SELECT": "1"}
    done = subprocess.run([sys.executable, __file__, "-"], input=emitted.stdout, env=environment, capture_output=True)
    listing = done.stderr.decode(errors="replace")
    if done.returncode:
        return f"exit status {done.returncode} for {family}: {listing[-1000:]}"
    kernels, programs = len(entry_points(emitted.stdout)), listing.count("\ndisasm:")
    return "" if programs == kernels else f"{programs} programs for {kernels} kernels on {family}"


def main(binary: str, *paths: str) -> int:
    chosen = accepted_cases(paths)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        faults = list(pool.map(lambda case, family: fault(binary, case, family), chosen, cycle(FAMILIES)))
    for case, text in zip(chosen, faults, strict=True):
        if text:
            print(f"{case.path.parent.name}/{case.path.name}: {text}")
    print(f"{faults.count('')} compiled, {len(faults) - faults.count('')} failed")
    return int(any(faults) or not chosen)


if __name__ == "__main__":
    if sys.argv[1:] == ["-"]:
        compile_input()
    else:
        sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
