#!/usr/bin/env python3
"""Benchmarks pipelines beside Halide, PyTorch and JAX. `cargo xtask bench` builds the binary and calls this.

run      times the columns on this machine's GPU, and writes results.json, table.md, chart.svg and peers.svg
halide   only builds the timers of Halide's autoscheduler, for `run` on a machine without the package
compile  times Tintype's compiler beside Halide's, with no GPU, and writes compile.md
report   writes the tables and the charts again, from the results files of one or more runs
cpu      times the CPU back end beside its peers; `cpu --help` has its options

`cargo xtask bench python` runs from_python.py instead, which times the Python package.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from math import inf
from pathlib import Path

import compiling
import cpu
from apps import GROUPS, HERE, PEER_GROUPS, SIZES, all_apps, group_of, workloads
from chart import charts
from jobs import TINTYPE_FLAGS, Setup
from measure import Benchmark
from options import some_of
from report import table
from results import COLUMNS, PEERS, Results


def are_workloads(names: list[str]) -> bool:
    return all((name if name in GROUPS else group_of(name)) in PEER_GROUPS for name in names)


def arguments() -> argparse.Namespace:
    target = HERE.parent.parent / "target"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", nargs="?", default="run", choices=["run", "halide", "compile", "report"])
    parser.add_argument("--tintype", type=Path, default=target / "release/tintype", help="the binary")
    names = some_of([*GROUPS, *all_apps()])
    parser.add_argument("--apps", type=names, default=list(GROUPS), help=f"any pipelines, and {','.join(GROUPS)}")
    parser.add_argument("--sizes", type=some_of(SIZES), help="usual,large by default; small only tries things out")
    parser.add_argument("--columns", type=some_of(COLUMNS), default=list(COLUMNS), help=",".join(COLUMNS))
    parser.add_argument("--out", type=Path, default=target / "bench", help="the folder to write to")
    parser.add_argument("--results", type=Path, nargs="+", help="for `report`; a later file's cells win")
    parser.add_argument("--halide-timers", type=Path, default=target / "bench/halide", help="where they are kept")
    parser.add_argument("--halide-target", default="x86-64-linux-cuda-cuda_capability_86")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many processes compile at once")
    parser.add_argument("--timeout", type=float, default=300, help="the seconds that any one process may take")
    parser.add_argument("--budget", type=float, default=20, help="the seconds of `tune` for each app and size")
    parser.add_argument("--patience", type=float, default=inf, help="the seconds after which peers compile no more")
    args = parser.parse_args()
    peers_alone = args.task == "run" and set(args.columns) <= set(PEERS) and are_workloads(args.apps)
    if args.task != "report" and not peers_alone and not args.tintype.is_file():
        parser.error(f"there is no binary at {args.tintype}; build one, or name it with --tintype")
    if args.task in ("halide", "compile") and not importlib.util.find_spec("halide"):
        parser.error(f"`{args.task}` needs the halide package")
    return args


def publish(results: Results, folder: Path) -> None:
    results.save(folder / "results.json")
    for name, text in {"table.md": table(results), **charts(results)}.items():
        (folder / name).write_text(text, encoding="utf-8")


def conclude(results: Results, folder: Path) -> int:
    """Gives the exit status, which is 1 if Tintype computed anything wrongly, or nothing at all was timed."""
    publish(results, folder)
    print(table(results))
    cells = [(column, cell) for row in results.rows for column, cell in row.cells.items()]
    is_wrong = any(cell.wrong for column, cell in cells if column in TINTYPE_FLAGS)
    return int(is_wrong or not any(cell.ms for _, cell in cells))


def main(args: argparse.Namespace, scratch: Path) -> int:
    args.out.mkdir(parents=True, exist_ok=True)
    if args.task == "report":
        return conclude(Results.load(args.results or [args.out / "results.json"]), args.out)
    tintype, timers = args.tintype.resolve(), args.halide_timers.resolve()
    chosen = workloads(args.apps, args.sizes or (["usual"] if args.task == "compile" else ["usual", "large"]))
    if args.task == "compile":
        text = compiling.compare(tintype, chosen, args.halide_target, scratch, args.timeout)
        (args.out / "compile.md").write_text(text, encoding="utf-8")
        print(text)
        return 0
    if "anderson" in args.columns and importlib.util.find_spec("halide"):
        timers.mkdir(parents=True, exist_ok=True)
        apps = [each for each in chosen if group_of(each.app) not in PEER_GROUPS]
        with ThreadPoolExecutor(args.jobs) as pool:
            list(
                pool.map(lambda it: compiling.build_timer(tintype, it, args.halide_target, timers, args.timeout), apps)
            )
    if args.task == "halide":
        return 0
    setup = Setup(tintype, args.columns, timers, scratch, args.timeout, args.out.resolve() / "tuned", args.budget)
    benchmark = Benchmark(setup, chosen, args.jobs, args.patience, lambda results: publish(results, args.out))
    return conclude(benchmark.run(), args.out)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        if sys.argv[1:2] == ["cpu"]:
            sys.exit(cpu.main(sys.argv[2:], Path(temporary)))
        sys.exit(main(arguments(), Path(temporary)))
