"""What gives each cell of the table its outputs and its time."""

from __future__ import annotations

import contextlib
import importlib.util
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from apps import Workload, group_of, has_version
from processes import Command, Failed, Timer, Worker, run
from results import PEERS, Cell, Row
from verify import Judge, disagreements

TINTYPE_FLAGS = {
    "vulkan": ["--backend=vulkan"],
    "webgpu": ["--backend=vulkan", "--limits=webgpu"],
    "cuda": ["--backend=cuda"],
    "naive": ["--backend=vulkan", "--schedule=naive"],
    "tuned": ["--backend=vulkan"],
    "tuned_cuda": ["--backend=cuda"],
}


@dataclass
class Setup:
    tintype: Path
    columns: list[str]
    halide_timers: Path
    scratch: Path
    # What any one process may take.
    seconds: float
    # Where the tuned pipelines go, and how long each is searched for.
    tuned: Path
    tuning_seconds: float


@dataclass
class Job:
    """One cell."""

    column: str
    row: Row
    outputs: list[Path]

    @property
    def cell(self) -> Cell:
        return self.row.cells.setdefault(self.column, Cell())

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """A failure inside becomes the cell's note."""
        try:
            yield
        except Failed as error:
            self.cell.missing = str(error)

    def record(self, report: dict[str, Any]) -> None:
        self.cell.ms, self.cell.report = report["median_ms"], report


@dataclass
class ProcessJob(Job):
    """A cell with processes of its own."""

    command: Command
    # What writes the outputs. Without one the timer does, and it tries plain calls and then a CUDA graph.
    producer: Command | None = None
    # What writes the pipeline that is timed.
    tuner: Command | None = None
    timer: Timer | None = None

    def produce(self, seconds: float) -> None:
        if self.producer:
            run(self.producer, seconds)
        else:
            Timer(self.command, seconds).close()

    def start(self, seconds: float) -> None:
        with self.attempt():
            self.timer = Timer(self.command, seconds)

    def time(self) -> None:
        if self.timer:
            with self.attempt():
                self.record(self.timer.time(ways=1 if self.producer else 2))


@dataclass
class PeerJob(Job):
    """A cell that one of a peer's workers compiles, and later times."""

    request: dict[str, Any]
    worker: Worker | None = None

    def produce(self, worker: Worker) -> None:
        self.worker = worker
        worker.ask({"task": "run", **self.request})

    def time(self) -> None:
        if self.worker:
            with self.attempt():
                self.record(self.worker.ask({"task": "time", **self.request}))


@dataclass
class Line:
    """A workload's data and its jobs, which fill one row."""

    setup: Setup
    workload: Workload
    process_jobs: list[ProcessJob] = field(default_factory=list)
    peer_jobs: list[PeerJob] = field(default_factory=list)

    def __post_init__(self) -> None:
        workload = self.workload
        self.row, self.folder = Row(workload.app, workload.size, workload.sizes), self.setup.scratch / workload.name
        self.inputs = {name: self.folder / f"in-{name}.npy" for name in workload.inputs}
        self.given = [*(f"--in={name}={path}" for name, path in self.inputs.items()), *workload.param_flags]
        for column in self.setup.columns:
            self.add_job(column, [self.folder / f"{column}-{name}.npy" for name in workload.outputs])

    def add_job(self, column: str, outputs: list[Path]) -> None:
        setup, workload = self.setup, self.workload
        program = setup.halide_timers / workload.name
        if column in TINTYPE_FLAGS:
            self.process_jobs.append(self.tintype_job(column, outputs))
        elif column in PEERS:
            if has_version(column, workload.app) and importlib.util.find_spec(column):
                files = {"inputs": list(map(str, self.inputs.values())), "outputs": list(map(str, outputs))}
                request = {"app": workload.app, "group": group_of(workload.app), "params": workload.params, **files}
                self.peer_jobs.append(PeerJob(column, self.row, outputs, request))
        elif program.exists():
            command: Command = [program, *outputs, *(f"{name}={path}" for name, path in self.inputs.items())]
            self.process_jobs.append(ProcessJob(column, self.row, outputs, command))
        elif program.with_suffix(".txt").exists():
            self.row.cells[column] = Cell(missing=program.with_suffix(".txt").read_text())

    def tintype_job(self, column: str, outputs: list[Path]) -> ProcessJob:
        setup, workload, flags = self.setup, self.workload, [*self.given, *TINTYPE_FLAGS[column]]
        source = setup.tuned / f"{workload.name}.tin" if column.startswith("tuned") else workload.case.path
        saved = [f"--out={name}={path}" for name, path in zip(workload.outputs, outputs, strict=True)]
        job = ProcessJob(column, self.row, outputs, [setup.tintype, "bench", source, *flags, "--json", "--hold"])
        job.producer = [setup.tintype, "run", source, *flags, *saved]
        if column == "tuned":
            search = [f"--budget={setup.tuning_seconds}", f"--out={source}"]
            job.tuner = [setup.tintype, "tune", workload.case.path, *flags, *search]
        return job

    def write_inputs(self) -> None:
        self.folder.mkdir()
        for name, array in self.workload.case.random_inputs(self.workload.sizes).items():
            np.save(self.inputs[name], array)
            self.row.input_bytes += array.nbytes

    def check(self) -> None:
        """Judges the outputs that the jobs wrote, and deletes them."""
        jobs = [job for job in (*self.process_jobs, *self.peer_jobs) if not job.cell.missing]
        outputs = {job.column: [np.load(path, mmap_mode="r") for path in job.outputs] for job in jobs}
        for job in jobs:
            self.row.output_bytes = sum(output.nbytes for output in outputs[job.column])
            for path in job.outputs:
                path.unlink()
        if self.row.has_peers:
            for column, fault in disagreements(self.workload, outputs, PEERS).items():
                self.row.cells[column].wrong = fault
            return
        judge = Judge(self.workload, self.folder, [self.setup.tintype, *self.given], self.setup.seconds)
        for job in jobs:
            with job.attempt():
                job.cell.wrong = judge.fault(*outputs[job.column])
