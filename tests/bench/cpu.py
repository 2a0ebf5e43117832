"""Times the CPU back end beside its peers, on the same cores and with no schedule written, and checks every output.

halide   Halide's apps and the workloads, against Halide's Adams2019 autoscheduler
numpy    five of them, against NumPy and SciPy
vulkan   the same as `halide`, against Mesa's software Vulkan driver
scaling  all cores against one, on large stencils
first    from text to the first result, against Halide's compile and run
wasm     the npm package in Node.js, against one native thread
memory   a run's peak, beyond its input and output
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from adams_cache import INSTRUCTION_SETS, Cache, instruction_sets, processor_name
from apps import GROUPS, HERE, Workload, all_apps, group_of, has_version, workloads
from cpu_jobs import CPU_PEERS, Line, Setup
from cpu_report import FIRST_SIZE, ROWS, tables
from options import some_of
from results import Results

STENCILS = ("blur", "unsharp", "harris", "stencil_chain")
MEMORY_APPS = ("blur", "unsharp", "harris")
WASM_APPS = ("blur", "unsharp", "harris", "hist", "bilateral_grid", "mat_mul")
COLUMNS = ("cpu", "one_thread", "process", "halide", "numpy", "wasm", "vulkan")
# Each workload that waits to be timed holds its data several times over.
CORES_PER_WAITING_WORKLOAD = 2


def arguments(words: list[str]) -> argparse.Namespace:
    target, cores = HERE.parent.parent / "target", len(os.sched_getaffinity(0))
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("cargo xtask bench cpu", description=__doc__, formatter_class=formatter)
    parser.add_argument("--tintype", type=Path, default=target / "release/tintype", help="the binary")
    parser.add_argument("--rows", type=some_of(ROWS), default=list(ROWS), help=",".join(ROWS))
    names = some_of([*GROUPS, *all_apps()])
    parser.add_argument("--apps", type=names, default=["apps", "workloads"], help="any pipelines, or groups of them")
    parser.add_argument("--small", action="store_true", help="tiny sizes, only to try things out")
    parser.add_argument("--cores", type=int, default=cores, help="how many to use, or with --build-for to plan for")
    parser.add_argument("--out", type=Path, default=target / "bench", help="the folder to write to")
    parser.add_argument("--halide-cache", type=Path, default=target / "bench/adams", help="for Halide's libraries")
    parser.add_argument("--halide-cores", type=int, help="use the libraries that were built for this many cores")
    sets = some_of(INSTRUCTION_SETS)
    parser.add_argument("--build-for", type=sets, help=f"only fill the cache, for {','.join(INSTRUCTION_SETS)}")
    parser.add_argument("--package", type=Path, default=target / "npm/tintype", help="the npm package's folder")
    parser.add_argument("--timeout", type=float, default=120, help="the seconds that any one process may take")
    parser.add_argument("--halide-timeout", type=float, default=1800, help="the same for scheduling and compiling")
    args = parser.parse_args(words)
    if args.build_for and not importlib.util.find_spec("halide"):
        parser.error("--build-for needs the halide package")
    if not args.build_for and not args.tintype.is_file():
        parser.error(f"there is no binary at {args.tintype}; build one, or name it with --tintype")
    if args.cores < 1 or (args.cores > cores and not args.build_for):
        parser.error(f"--cores must be from 1 to {cores}")
    return args


def chosen(args: argparse.Namespace) -> list[tuple[Workload, list[str]]]:
    """Each workload that the rows need, with its columns."""
    found: dict[str, tuple[Workload, set[str]]] = {}

    def add(row: str, apps: list[str], size: str, *columns: str) -> None:
        for workload in workloads(apps, ["small" if args.small else size]) if row in args.rows else []:
            if row == "first":
                workload = Workload(workload.case, "first", workload.sizes if args.small else FIRST_SIZE)
            found.setdefault(workload.name, (workload, set()))[1].update(columns)

    apps = [app for app in all_apps() if app in args.apps or group_of(app) in args.apps]

    def among(wanted: tuple[str, ...]) -> list[str]:
        return [app for app in apps if app in wanted]

    add("halide", apps, "usual", "cpu", "halide")
    add("numpy", [app for app in apps if has_version("numpy", app)], "usual", "cpu", "numpy")
    add("vulkan", apps, "usual", "cpu", "vulkan")
    add("wasm", among(WASM_APPS), "usual", "one_thread", "wasm")
    add("scaling", among(STENCILS), "large", "cpu", "one_thread")
    add("first", among(("unsharp",)), "usual", "process", "halide")
    add("memory", among(MEMORY_APPS), "large", "process")
    # What the program takes with next to no data.
    add("memory", among(MEMORY_APPS), "small", "process")
    return [(workload, [it for it in COLUMNS if it in columns]) for workload, columns in found.values()]


def copy_rate(cores: int) -> float:
    """The bytes a second that all the cores read and write when they copy."""
    pairs = [np.ones((2, (512 << 20) // cores), "u1") for _ in range(cores)]

    def once() -> float:
        start = time.perf_counter()
        list(pool.map(lambda pair: np.copyto(pair[0], pair[1]), pairs))
        return time.perf_counter() - start

    with ThreadPoolExecutor(cores) as pool:
        return float(sum(pair.nbytes for pair in pairs)) / min(once() for _ in range(3))


def measure(lines: list[Line], pool: ThreadPoolExecutor) -> None:
    """They get ready side by side. Then one timer runs at a time, while the other processes sleep."""
    jobs = [(line, job) for line in lines for job in line.jobs]
    try:
        list(pool.map(Line.write_inputs, lines))
        list(pool.map(lambda pair: pair[0].start(pair[1]), jobs))
        list(pool.map(Line.check, lines))
        for line, job in jobs:
            line.time(job)
            told = job.cell.missing or job.cell.wrong or f"{job.cell.ms:.3f} ms"
            print(f"{line.workload.name}, {job.column}: {told}", file=sys.stderr, flush=True)
    finally:
        for line in lines:
            for timer in line.timers.values():
                timer.close()
            shutil.rmtree(line.folder, ignore_errors=True)


def main(words: list[str], scratch: Path) -> int:
    """Gives the exit status, which is 1 if the CPU back end failed or computed anything wrongly."""
    args = arguments(words)
    wanted, cache = chosen(args), Cache(args.halide_cache.resolve(), args.halide_cores or args.cores)
    if importlib.util.find_spec("halide"):
        sets = args.build_for or instruction_sets()[:1]
        builds = [(workload, each) for each in sets for workload, columns in wanted if "halide" in columns]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(lambda build: cache.build(build[0], build[1], args.halide_timeout), builds))
    if args.build_for:
        return 0

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.cores])
    os.environ.update(HL_NUM_THREADS=str(args.cores), LP_NUM_THREADS=str(args.cores), TINTYPE_CACHE=str(scratch))
    setup = Setup(args.tintype.resolve(), cache, args.package.resolve(), scratch, args.timeout)
    lines = [Line(setup, workload, columns) for workload, columns in wanted]
    rate = copy_rate(args.cores) if "scaling" in args.rows and not args.small else None
    results = Results(f"{args.cores} of the cores of {processor_name()}", rate, [line.row for line in lines])
    args.out.mkdir(parents=True, exist_ok=True)
    wave = max(1, args.cores // CORES_PER_WAITING_WORKLOAD)
    with ThreadPoolExecutor(args.cores) as pool:
        for first in range(0, len(lines), wave):
            measure(lines[first : first + wave], pool)
            results.save(args.out / "cpu.json")
            (args.out / "cpu.md").write_text(tables(results, args.rows), encoding="utf-8")
    print(tables(results, args.rows))
    cells = [(column, cell) for row in results.rows for column, cell in row.cells.items() if column not in CPU_PEERS]
    return int(any(cell.wrong or (cell.missing and column not in ("vulkan", "wasm")) for column, cell in cells))
