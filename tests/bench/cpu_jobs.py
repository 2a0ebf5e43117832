"""What gives each cell of the CPU's tables its outputs and its time."""

from __future__ import annotations

import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from adams_cache import Cache
from apps import HERE, Workload
from jobs import Job
from processes import Command, Failed, Timer, run
from results import Row
from verify import Judge, difference

CPU_FLAGS = {
    "cpu": ["--backend=cpu"],
    "one_thread": ["--backend=cpu", "--threads=1"],
    "vulkan": ["--backend=vulkan", "--device=llvmpipe"],
}
CPU_PEERS = ("halide", "numpy")
PROCESS_RUNS = 5
# A child starts with its parent's peak, so this small process stands between. It prints KiB.
PEAK_OF_CHILD = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@dataclass
class Setup:
    tintype: Path
    cache: Cache
    # The folder of the npm package.
    package: Path
    scratch: Path
    # What any one process may take.
    seconds: float


class Line:
    """A workload's data and its jobs, which fill one row. The column `process` is a whole `tintype run`."""

    def __init__(self, setup: Setup, workload: Workload, columns: list[str]) -> None:
        self.setup, self.workload, self.folder = setup, workload, setup.scratch / workload.name
        self.row = Row(workload.app, workload.size, workload.sizes)
        self.inputs = {name: self.folder / f"in-{name}.npy" for name in workload.inputs}
        self.given = [*(f"--in={name}={path}" for name, path in self.inputs.items()), *workload.param_flags]
        paths = {column: [self.folder / f"{column}-{name}.npy" for name in workload.outputs] for column in columns}
        self.jobs = [Job(column, self.row, outputs) for column, outputs in paths.items()]
        self.timers: dict[str, Timer] = {}

    def write_inputs(self) -> None:
        self.folder.mkdir()
        for name, array in self.workload.case.random_inputs(self.workload.sizes).items():
            np.save(self.inputs[name], array)
            self.row.input_bytes += array.nbytes

    def start(self, job: Job) -> None:
        """Has it write its outputs, and get ready to be timed."""
        with job.attempt():
            if job.column == "process":
                job.cell.report = {"peak_bytes": peak_bytes(self.run_command(job), self.setup.seconds)}
                return
            if job.column in CPU_FLAGS:
                run(self.run_command(job), self.setup.seconds)
            self.timers[job.column] = Timer(self.timer_command(job), self.setup.seconds)

    def run_command(self, job: Job) -> Command:
        saved = [f"--out={name}={path}" for name, path in zip(self.workload.outputs, job.outputs, strict=True)]
        flags = CPU_FLAGS.get(job.column, CPU_FLAGS["cpu"])
        return [self.setup.tintype, "run", self.workload.case.path, *self.given, *flags, *saved]

    def timer_command(self, job: Job) -> Command:
        workload, inputs, outputs = self.workload, list(map(str, self.inputs.values())), list(map(str, job.outputs))
        if job.column in CPU_FLAGS:
            flags = [*self.given, *CPU_FLAGS[job.column], "--json", "--hold"]
            return [self.setup.tintype, "bench", workload.case.path, *flags]
        request: dict[str, Any] = {"app": workload.app, "params": workload.params, "inputs": inputs, "outputs": outputs}
        if job.column == "wasm":
            entry = self.setup.package / "index.js"
            if not entry.exists():
                raise Failed(f"there is no package in {self.setup.package}; `cargo xtask package` builds it")
            request |= {"entry": str(entry), "source": str(workload.case.path)}
            request["inputs"] = dict(zip(workload.inputs, inputs, strict=True))
            request["outputs"] = dict(zip(workload.outputs, outputs, strict=True))
            return ["node", HERE / "wasm_timer.js", json.dumps(request)]
        if job.column == "halide":
            job.cell.report = self.setup.cache.find(workload)
            request |= {"library": job.cell.report["library"], "shapes": job.cell.report["outputs"]}
        return [sys.executable, HERE / "cpu_peer.py", json.dumps(request)]

    def time(self, job: Job) -> None:
        with job.attempt():
            if timer := self.timers.get(job.column):
                job.record(job.cell.report | timer.time(ways=1))
                timer.close()
            elif job.column == "process" and not job.cell.missing:
                times = [wall_ms(self.run_command(job), self.setup.seconds) for _ in range(PROCESS_RUNS)]
                job.cell.ms = sorted(times)[PROCESS_RUNS // 2]

    def check(self) -> None:
        """The first outputs must match a peer's, or else the reference's. All others must match them."""
        jobs = [job for job in self.jobs if not job.cell.missing]
        outputs = {job.column: [np.load(path, mmap_mode="r") for path in job.outputs] for job in jobs}
        if not jobs or jobs[0].column in CPU_PEERS:
            return
        first, standard = jobs[0], outputs[jobs[0].column]
        self.row.output_bytes = sum(array.nbytes for array in standard)
        for job in jobs[1:]:
            pairs = list(zip(outputs[job.column], standard, strict=True))
            if job.column == "one_thread" and first.column == "cpu":
                fault = None if all(np.array_equal(a, b, equal_nan=True) for a, b in pairs) else "some values differ"
            else:
                fault = next(filter(None, (difference(self.workload, a, b) for a, b in pairs)), None)
            job.cell.wrong = fault and f"{fault} from those of `{first.column}`"
        if not any(job.column in CPU_PEERS and not job.cell.wrong for job in jobs):
            with first.attempt():
                first.cell.wrong = self.fault_by_reference(standard)

    def fault_by_reference(self, outputs: list[Any]) -> str | None:
        if len(outputs) > 1:
            raise Failed("no peer confirmed its outputs, and the reference checks only a pipeline with one")
        judge = Judge(self.workload, self.folder, [self.setup.tintype, *self.given], self.setup.seconds)
        return judge.fault(outputs[0])


def wall_ms(command: Command, seconds: float) -> float:
    start = time.perf_counter()
    run(command, seconds)
    return 1000 * (time.perf_counter() - start)


def peak_bytes(command: Command, seconds: float) -> int:
    return 1024 * int(run([sys.executable, "-S", "-c", PEAK_OF_CHILD, *command], seconds))
