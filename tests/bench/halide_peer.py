"""Has Halide compile what `tintype emit` wrote. It is a process of its own, since Halide may hang or abort.

halide_peer.py autoschedule PROGRAM.py TARGET EXECUTABLE   builds a `processes.Timer`
halide_peer.py time PROGRAM.py TARGET                      prints the seconds that compiling takes
"""

from __future__ import annotations

import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import halide as hl

H100_MULTIPROCESSORS = "132"


def write_library(program: Any, prefix: Path) -> None:
    arguments = [*program.inputs.values(), *program.params.values()]
    program.pipeline.compile_to_static_library(str(prefix), arguments, "pipeline", program.target)


def autoschedule(program: Any, folder: Path, executable: str) -> None:
    halide = Path(hl.install_dir())
    on_gpu = program.target.has_gpu_feature()
    name, parallelism = ("Anderson2021", H100_MULTIPROCESSORS) if on_gpu else ("Mullapudi2016", "2")
    hl.load_plugin(str(next(halide.glob(f"lib*/libautoschedule_{name.lower()}.*"))))
    program.pipeline.apply_autoscheduler(program.target, hl.AutoschedulerParams(name, {"parallelism": parallelism}))
    write_library(program, folder / "pipeline")
    sources = [Path(__file__).with_name("halide_timer.cpp"), folder / "pipeline.a"]
    flags = ["-std=c++17", "-O1", "-s", f"-DON_CUDA={int(on_gpu)}", f"-I{halide / 'include'}", f"-I{folder}"]
    subprocess.run(["g++", *flags, *sources, "-o", executable, "-ldl", "-lpthread"], check=True)


def main(task: str, path: str, target: str, executable: str = "") -> None:
    build = runpy.run_path(path)["build"]
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        program = build(hl.Target(target))
        if task == "autoschedule":
            autoschedule(program, Path(folder), executable)
        else:
            write_library(program, Path(folder, "pipeline"))
            print(time.process_time() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
