#!/usr/bin/env python3
"""Holds `emit --target halide` to the conformance results, with the `halide` package.

Each case's program runs on the CPU with its schedule's loops, and is compiled for CUDA.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import halide as hl
import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "conformance"))
from conformance import Case, cases  # noqa: E402

HOST = hl.get_host_target()
CUDA = hl.Target("x86-64-linux-cuda-cuda_capability_80")


def export(tintype: str, path: Path, *flags: str, target: str = "halide") -> Any:
    """The program's `build` function."""
    command = [tintype, "emit", str(path), f"--target={target}", *flags]
    program: dict[str, Any] = {"__name__": "exported"}
    exec(subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout, program)
    return program["build"]


def compile_for_cuda(build: Any) -> None:
    pipeline = build(CUDA).pipeline
    pipeline.compile_to_module(pipeline.infer_arguments(), "pipeline", CUDA)


def run_fault(tintype: str, flags: list[str], case: Case, index: int, folder: Path) -> str | None:
    warnings.simplefilter("error", RuntimeWarning)
    stored, params = np.load(case.path.with_suffix(".npz")), case.params(case.runs[index])
    inputs = {key.split("/")[2]: stored[key] for key in stored if key.startswith(f"{index}/in/")}
    given = [f"--param={name}={value}" for name, value in params.items()]
    for name, array in inputs.items():
        np.save(folder / f"in-{name}.npy", array)
        given.append(f"--in={name}={folder}/in-{name}.npy")
    build = export(tintype, case.path, *given, *flags)

    program = build(HOST)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        outputs = program.run(inputs | {k: json.loads(v) for k, v in params.items() if k in program.params})
    for name, array in outputs.items():
        np.save(folder / f"{name}.npy", array)
    expected = {folder / f"{key.split('/')[2]}.npy": stored[key] for key in stored if key.startswith(f"{index}/out/")}
    compile_for_cuda(build)
    return case.result_fault(subprocess.CompletedProcess([], 0, printed.getvalue(), ""), expected)


def case_fault(tintype: str, flags: list[str], every_run: bool, case: Case) -> str | None:
    for index, run in enumerate(case.runs if every_run else case.runs[:1]):
        # In a process of its own, since Halide may abort.
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as process:
            try:
                fault = process.submit(run_fault, tintype, flags, case, index, Path(folder)).result()
            except subprocess.CalledProcessError as error:
                fault = error.stderr
            except Exception as error:
                fault = f"{type(error).__name__}: {error}"
        if fault:
            return f"run {run}: {fault}"
    return None


def like_the_reference(tintype: str, name: str, target: str, data: tuple[str, Any], params: dict[str, int]) -> Any:
    """Gives the program, once it has matched the reference back end."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/in.npy", data[1])
        given = f"--in={data[0]}={folder}/in.npy"
        build = export(tintype, HERE / name, given, target=target)
        compile_for_cuda(build)
        program = build(HOST)
        outputs = program.run({data[0]: data[1], **params})
        flags = [f"--out={output}={folder}/{output}.npy" for output in outputs]
        flags += [f"--param={param}={value}" for param, value in params.items()]
        subprocess.run([tintype, "run", HERE / name, given, *flags, "--backend=reference"], check=True)
        for output, array in outputs.items():
            np.testing.assert_array_equal(array, np.load(f"{folder}/{output}.npy"), f"{target}: {output}", strict=True)
    return program


def beyond_conformance(tintype: str) -> None:
    extremes = np.array([2**31 - 1, -(2**31), 7, 65536, -3], np.int32)
    for target in ("halide", "halide-algorithm"):
        program = like_the_reference(tintype, "awkward.tin", target, ("lambda", extremes), {"t1": 2**30})
        np.testing.assert_raises_regex(hl.HalideError, r'no "\\ \)\'\'\' 13', program.run, {"t1": 13})
    noise = np.random.default_rng(1).integers(-(2**31), 2**31, (19, 21), np.int32)
    like_the_reference(tintype, "directives.tin", "halide", ("v", noise), {})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tintype")
    parser.add_argument("paths", nargs="*", help="cases or folders of them; by default, all that aren't refused")
    parser.add_argument("--every-run", action="store_true", help="not only each case's first")
    parser.add_argument("--schedule", default="file")
    args = parser.parse_args()
    chosen, failed = [case for case in cases(args.paths) if not case.headers("refuse")], 0
    check = partial(case_fault, args.tintype, [f"--schedule={args.schedule}"], args.every_run)
    with ThreadPoolExecutor(2) as pool:
        for case, fault in zip(chosen, pool.map(check, chosen), strict=True):
            if fault:
                print(f"{case.path.parent.name}/{case.path.name}: {fault}", flush=True)
                failed += 1
    beyond_conformance(args.tintype)
    print(f"{len(chosen) - failed} passed, {failed} failed")
    return int(failed > 0 or not chosen)


if __name__ == "__main__":
    sys.exit(main())
