"""Times every column of every workload.

Tuning has the GPU to itself. Compiling and checking are done side by side. Then one timer runs at a time, while the
other processes sleep.
"""

from __future__ import annotations

import importlib.util
import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from apps import HERE, Workload
from processes import Command, Failed, Timer, run
from report import Cell, Results, Row
from verify import Judge

TINTYPE_FLAGS = {
    "vulkan": ["--backend=vulkan"],
    "webgpu": ["--backend=vulkan", "--limits=webgpu"],
    "cuda": ["--backend=cuda"],
    "naive": ["--backend=vulkan", "--schedule=naive"],
    "tuned": ["--backend=vulkan"],
    "tuned_cuda": ["--backend=cuda"],
}
TORCH_APPS = ("blur", "unsharp", "harris", "conv_layer", "depthwise_separable_conv", "mat_mul")


@dataclass
class Job:
    """One cell of the table."""

    column: str
    row: Row
    judge: Judge
    command: Command
    output: Path
    # What writes the output. Without one the timer does, and so it lives from the check to the timing.
    producer: Command | None = None
    timer: Timer | None = None
    # What writes the pipeline that is timed.
    tuner: Command | None = None

    @property
    def cell(self) -> Cell:
        return self.row.cells.setdefault(self.column, Cell())


@dataclass
class Benchmark:
    tintype: Path
    columns: list[str]
    halide_timers: Path
    scratch: Path
    parallel: int
    seconds: float
    # Where the tuned pipelines go, and how long each is searched for.
    tuned: Path
    tuning_seconds: float
    start: float = field(default_factory=time.monotonic)

    def run(self, workloads: list[Workload]) -> Results:
        # Checking fills the kernel cache for timing. Each of torch's compilers would start a process for every core.
        os.environ |= {"TINTYPE_CACHE": str(self.scratch / "cache"), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        rows = [Row(each.app, each.size, each.sizes) for each in workloads]
        with ThreadPoolExecutor(self.parallel) as pool:
            by_row = list(pool.map(self.jobs, workloads, rows))
            jobs = [job for each in by_row for job in each]
            for job in jobs:
                self.attempt(self.tune, job)
            # The slowest start first.
            slowest_first = sorted(jobs, key=lambda job: (job.column != "torch", job.row.size != "large"))
            list(pool.map(lambda job: self.attempt(self.produce, job), slowest_first))
            self.tell("compiled and ran")
            list(pool.map(lambda each: [self.attempt(self.check, job) for job in each], by_row))
            self.tell("checked")
            jobs = [job for job in jobs if not job.cell.missing]
            for first in range(0, len(jobs), self.parallel):
                wave = jobs[first : first + self.parallel]
                list(pool.map(lambda job: self.attempt(self.start_timer, job), wave))
                for job in wave:
                    self.attempt(self.time, job)
                list(pool.map(lambda job: job.timer and job.timer.close(), wave))
                self.tell(f"timed {first + len(wave)} of {len(jobs)}")
        return Results(*self.device(jobs), rows)

    def jobs(self, workload: Workload, row: Row) -> list[Job]:
        folder = self.scratch / workload.name
        folder.mkdir()
        inputs = []
        for name, array in workload.case.random_inputs(workload.sizes).items():
            np.save(folder / f"{name}.npy", array)
            inputs.append(f"{name}={folder / name}.npy")
            row.input_bytes += array.nbytes
        given = [f"--in={each}" for each in inputs]
        judge = Judge(workload, folder, [self.tintype, *given], self.seconds)
        has_torch = workload.app in TORCH_APPS and importlib.util.find_spec("torch")
        program = self.halide_timers / workload.name
        jobs = []
        for column in self.columns:
            output = folder / f"output-{column}.npy"
            if column in TINTYPE_FLAGS:
                source = self.tuned / f"{workload.name}.tin" if column.startswith("tuned") else workload.case.path
                flags: Command = [source, *given, *TINTYPE_FLAGS[column]]
                timer, producer = ["bench", *flags, "--json", "--hold"], ["run", *flags, f"--out={output}"]
                jobs.append(Job(column, row, judge, [self.tintype, *timer], output, [self.tintype, *producer]))
                if column == "tuned":
                    search: Command = [*given, *TINTYPE_FLAGS[column], f"--budget={self.tuning_seconds}"]
                    jobs[-1].tuner = [self.tintype, "tune", workload.case.path, *search, f"--out={source}"]
            elif column == "torch" and has_torch:
                command: Command = [sys.executable, HERE / "torch_peer.py", workload.app, output, *inputs]
                jobs.append(Job(column, row, judge, command, output))
            elif column == "anderson" and program.exists():
                jobs.append(Job(column, row, judge, [program, output, *inputs], output))
            elif column == "anderson" and program.with_suffix(".txt").exists():
                row.cells[column] = Cell(missing=program.with_suffix(".txt").read_text())
        return jobs

    @staticmethod
    def attempt(step: Callable[[Job], None], job: Job) -> None:
        try:
            if not job.cell.missing:
                step(job)
        except Failed as error:
            job.cell.missing = str(error)
            if job.timer:
                job.timer.close()

    def tune(self, job: Job) -> None:
        if job.tuner:
            self.tuned.mkdir(exist_ok=True)
            run(job.tuner, self.seconds)
            self.tell(f"tuned {job.row.app} at the {job.row.size} size")

    def produce(self, job: Job) -> None:
        if job.producer:
            run(job.producer, self.seconds)
        else:
            self.start_timer(job)

    @staticmethod
    def check(job: Job) -> None:
        output = np.load(job.output, mmap_mode="r")
        job.output.unlink()
        job.row.output_bytes = output.nbytes
        job.cell.wrong = job.judge.fault(output)

    def start_timer(self, job: Job) -> None:
        job.timer = job.timer or Timer(job.command, self.seconds)

    @staticmethod
    def time(job: Job) -> None:
        assert job.timer
        # A peer tries plain calls and then a CUDA graph.
        report = job.timer.time(ways=1 if job.producer else 2)
        job.cell.ms, job.cell.report = report["median_ms"], report

    def device(self, jobs: list[Job]) -> tuple[str, float | None]:
        """Its name, and the bytes that it moves in a second when it copies."""
        name = next((job.cell.report["device"] for job in jobs if "device" in job.cell.report), "an unnamed device")
        try:
            report = json.loads(run([self.tintype, "info", "--measure", "--json", f"--device={name}"], self.seconds))
        except Failed:
            return name, None
        return name, max((each.get("speed") or {}).get("bytes_per_second", 0) for each in report["adapters"])

    def tell(self, what: str) -> None:
        print(f"{time.monotonic() - self.start:4.0f} s: {what}", file=sys.stderr, flush=True)
