"""What needs the `halide` package and no GPU: building its timers, and comparing the two compilers' speed."""

from __future__ import annotations

import re
import resource
import sys
from pathlib import Path
from statistics import geometric_mean

from apps import HERE, Workload, all_apps
from processes import Command, Failed, run
from report import figure, markdown

PEER: Command = [sys.executable, HERE / "halide_peer.py"]
REPEATS = 5
STAGES = 32


def emit(tintype: Path, workload: Workload, target: str, path: Path) -> Command:
    return [tintype, "emit", workload.case.path, workload.size_flag, f"--target={target}", f"--out={path}"]


def build_timer(tintype: Path, workload: Workload, target: str, folder: Path, seconds: float) -> None:
    """Leaves an executable in `folder`, or else a text file that says why not. Either is kept from an earlier run."""
    executable = folder / workload.name
    program, excuse = executable.with_suffix(".py"), executable.with_suffix(".txt")
    if executable.exists() or excuse.exists():
        return
    try:
        run(emit(tintype, workload, "halide-algorithm", program), seconds)
        run([*PEER, "autoschedule", program, target, executable], seconds)
    except Failed as error:
        excuse.write_text(f"Halide's autoscheduler: {error}")
    print(f"{workload.name}: {'built' if executable.exists() else excuse.read_text()}", file=sys.stderr, flush=True)


def cpu_seconds(command: Command, seconds: float) -> float:
    """Of the whole process, at its fastest."""

    def once() -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        run(command, seconds)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return min(once() for _ in range(REPEATS))


def compare(tintype: Path, workloads: list[Workload], target: str, folder: Path, seconds: float) -> str:
    lines, ratios, program = [["App", "Size", "Tintype", "Halide", "Ratio"]], [], folder / "program.py"
    for workload in workloads:
        try:
            ours = cpu_seconds(emit(tintype, workload, "wgsl", folder / "kernels.wgsl"), seconds)
        except Failed as error:
            raise SystemExit(f"{workload.name}: Tintype: {error}") from None
        try:
            run(emit(tintype, workload, "halide", program), seconds)
            theirs = float(run([*PEER, "time", program, target], seconds))
            ratios.append(theirs / ours)
            results = [figure(1000 * theirs), figure(ratios[-1])]
        except Failed as error:
            print(f"{workload.name}: Halide: {error}", file=sys.stderr)
            results = ["none", ""]
        lines.append([workload.app, workload.size, figure(1000 * ours), *results])
    lines.append(["Geometric mean", "", "", "", f"{figure(geometric_mean(ratios))} of {len(ratios)}" if ratios else ""])
    heading = (
        "CPU milliseconds to compile. Tintype's are a whole `emit` process, from text to WGSL with scheduling. "
        "Halide's are from the exported program, with that same schedule, to a library for CUDA."
    )
    return f"{heading}\n\n{markdown(lines, names=2)}\n{scaling(tintype, folder, seconds)}\n"


def scaling(tintype: Path, folder: Path, seconds: float) -> str:
    path, start_up = folder / "chain.tin", cpu_seconds([tintype, "--version"], seconds)

    def chain(stages: int) -> float:
        path.write_text(re.sub(r"let stages = \d+", f"let stages = {stages}", all_apps()["stencil_chain"].source))
        command: Command = [tintype, "emit", path, "--size=W=1536,H=2560", f"--out={folder / 'kernels.wgsl'}"]
        return cpu_seconds(command, seconds) - start_up

    try:
        short, long = chain(STAGES), chain(10 * STAGES)
    except Failed as error:
        return f"Ten times the stages could not be timed: {error}"
    return (
        f"Without the process's start, stencil_chain takes {figure(1000 * short)} ms with {STAGES} stages and "
        f"{figure(1000 * long)} ms with {10 * STAGES}: {long / short:.1f} times as long."
    )
