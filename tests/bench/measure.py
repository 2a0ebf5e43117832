"""Times every column of every workload.

Tuning has the GPU to itself. Compiling and checking are done side by side. Then one timer runs at a time, while the
other processes sleep.
"""

from __future__ import annotations

import json
import math
import os
import sys
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from apps import HERE, Workload
from jobs import Line, PeerJob, ProcessJob, Setup
from processes import Failed, Worker, run
from results import Results

# Each peer's workers, as a share of the processes that compile at once. torch compiles several times more slowly.
WORKER_SHARES = {"torch": 0.625, "jax": 0.25, "cupy": 0.125}
# How many timers wait on the GPU at once, with their data, for each process that compiles.
TIMERS_PER_PROCESS = 2


class Benchmark:
    def __init__(
        self, setup: Setup, workloads: list[Workload], parallel: int, patience: float, save: Callable[[Results], None]
    ) -> None:
        """After `patience` seconds the peers compile no more. `save` gets the results so far, after each time."""
        self.setup, self.parallel, self.patience, self.save = setup, parallel, patience, save
        self.lines = [Line(setup, workload) for workload in workloads]
        self.results = Results("an unnamed device", None, [line.row for line in self.lines])
        self.pool, self.start = ThreadPoolExecutor(parallel), time.monotonic()
        self.workers: list[tuple[str, Worker]] = []

    def run(self) -> Results:
        # Producing the outputs fills the kernel cache for timing.
        os.environ["TINTYPE_CACHE"] = str(self.setup.scratch / "cache")
        try:
            self.start_workers()
            self.prepare()
            for job in (job for line in self.lines for job in line.peer_jobs):
                self.time(job)
        finally:
            list(self.pool.map(lambda each: each[1].close(), self.workers))
        self.time_processes()
        return self.results

    def start_workers(self) -> None:
        """They import their libraries while the inputs are made."""
        for peer, share in WORKER_SHARES.items():
            jobs = sum(job.column == peer for line in self.lines for job in line.peer_jobs)
            for _ in range(min(jobs, math.ceil(share * self.parallel))):
                self.workers.append((peer, Worker([sys.executable, HERE / "peer.py", peer], self.setup.seconds)))

    def prepare(self) -> None:
        """Has every job write its outputs, and checks them."""
        list(self.pool.map(Line.write_inputs, self.lines))
        self.tell("made the inputs")
        self.tune()
        queues = {
            peer: deque(job for line in self.lines for job in line.peer_jobs if job.column == peer)
            for peer in WORKER_SHARES
        }
        deadline = time.monotonic() + self.patience
        with ThreadPoolExecutor(max(1, len(self.workers))) as peers:
            served = [peers.submit(self.serve, worker, queues[peer], deadline) for peer, worker in self.workers]
            # Those that wait for no peer, and the largest of them, have the slowest checks.
            in_order = sorted(self.lines, key=lambda line: (bool(line.peer_jobs), line.row.size != "large"))
            list(self.pool.map(self.produce, in_order))
            self.tell("ran all but the peers")
            for each in served:
                each.result()
        self.tell("ran everything")
        list(self.pool.map(Line.check, [line for line in self.lines if line.peer_jobs]))
        self.tell("checked")

    def tune(self) -> None:
        for job in (job for line in self.lines for job in line.process_jobs):
            if job.tuner:
                self.setup.tuned.mkdir(exist_ok=True)
                with job.attempt():
                    run(job.tuner, self.setup.seconds)
                self.tell(f"tuned {job.row.app} at the {job.row.size} size")

    def produce(self, line: Line) -> None:
        for job in line.process_jobs:
            if not job.cell.missing:
                with job.attempt():
                    job.produce(self.setup.seconds)
        if not line.peer_jobs:
            line.check()

    def serve(self, worker: Worker, queue: deque[PeerJob], deadline: float) -> None:
        while True:
            try:
                job = queue.popleft()
            except IndexError:
                return
            with job.attempt():
                if time.monotonic() > deadline:
                    raise Failed(f"it was not compiled in the first {self.patience:.0f} s")
                job.produce(worker)

    def time_processes(self) -> None:
        # The workloads come first, to join the peers' times if the run is cut short.
        lines = sorted(self.lines, key=lambda line: not line.row.has_peers)
        jobs = [job for line in lines for job in line.process_jobs if not job.cell.missing]
        size = TIMERS_PER_PROCESS * self.parallel
        for first in range(0, len(jobs), size):
            wave = jobs[first : first + size]
            try:
                list(self.pool.map(lambda job: job.start(self.setup.seconds), wave))
                self.tell(f"started {first + len(wave)} of {len(jobs)} timers")
                for job in wave:
                    self.time(job)
            finally:
                list(self.pool.map(lambda job: job.timer and job.timer.close(), wave))
            if first == 0:
                self.measure_bandwidth()

    def time(self, job: ProcessJob | PeerJob) -> None:
        if not job.cell.missing:
            job.time()
        self.results.device = job.cell.report.get("device", self.results.device)
        self.save(self.results)
        cell = job.cell
        self.tell(f"{job.row.app}, {job.row.size}, {job.column}: {cell.missing or cell.wrong or f'{cell.ms:.4f} ms'}")

    def measure_bandwidth(self) -> None:
        """The bytes that the device moves in a second when it copies."""
        flags = ["--measure", "--json", f"--device={self.results.device}"]
        try:
            adapters = json.loads(run([self.setup.tintype, "info", *flags], self.setup.seconds))["adapters"]
        except Failed:
            return
        self.results.bytes_per_second = max((each.get("speed") or {}).get("bytes_per_second", 0) for each in adapters)

    def tell(self, what: str) -> None:
        print(f"{time.monotonic() - self.start:4.0f} s: {what}", file=sys.stderr, flush=True)
