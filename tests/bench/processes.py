"""Running other programs, any of which may fail or hang without ending the benchmark."""

from __future__ import annotations

import contextlib
import json
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]


class Failed(Exception):
    """Why one measurement is missing."""


def reason(errors: str) -> str:
    """Tintype's error comes first in what it says, and a Python program's last."""
    lines = errors.strip().splitlines() or ["it ended with no message"]
    return next((line for line in lines if line.startswith("error")), lines[-1])[:200]


def run(command: Command, seconds: float) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=seconds)
    except subprocess.TimeoutExpired:
        raise Failed(f"no answer in {seconds:.0f} s") from None
    except OSError as error:
        raise Failed(str(error)) from None
    if done.returncode:
        raise Failed(reason(done.stderr))
    return done.stdout


class Child:
    """A process that is spoken to in lines, and is killed if an answer takes over `seconds`."""

    def __init__(self, command: Command, seconds: float) -> None:
        self.seconds = seconds
        self.errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        try:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.errors, text=True
            )
        except OSError as error:
            raise Failed(str(error)) from None

    def send(self, line: str) -> None:
        with contextlib.suppress(BrokenPipeError):
            print(line, file=self.process.stdin, flush=True)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def deadline(self) -> Iterator[Iterator[str]]:
        assert self.process.stdout
        alarm = threading.Timer(self.seconds, self.process.kill)
        alarm.start()
        try:
            yield self.process.stdout
        finally:
            alarm.cancel()

    def failure(self) -> Failed:
        self.close()
        self.errors.seek(0)
        return Failed(reason(self.errors.read() or f"it crashed, or gave no answer in {self.seconds:.0f} s"))


class Timer(Child):
    """It gets ready beside others, prints `ready`, and times its work once it is sent a line.

    It then prints one JSON object, or several if it goes on to try other ways.
    """

    def __init__(self, command: Command, seconds: float) -> None:
        super().__init__(command, seconds)
        with self.deadline() as lines:
            if "ready\n" not in lines:
                raise self.failure()

    def time(self, ways: int) -> dict[str, Any]:
        """The fastest report of the first `ways`. The process may still be shutting down."""
        self.send("")
        reports: list[dict[str, Any]] = []
        text = ""
        with self.deadline() as lines:
            for line in lines:
                text = line if line.startswith("{") else text + line
                with contextlib.suppress(json.JSONDecodeError):
                    reports.append(json.loads(text))
                if len(reports) == ways:
                    break
        if not reports:
            raise self.failure()
        return min(reports, key=lambda report: float(report["median_ms"]))


class Worker:
    """A process that is slow to start, and so answers many requests. If it dies, the next request starts another."""

    def __init__(self, command: Command, seconds: float) -> None:
        self.command, self.child = command, Child(command, seconds)

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        if self.child.process.poll() is not None:
            self.child = Child(self.command, self.child.seconds)
        self.child.send(json.dumps(request))
        with self.child.deadline() as lines:
            line = next(lines, None)
        if not line:
            raise self.child.failure()
        answer: dict[str, Any] = json.loads(line)
        if "error" in answer:
            raise Failed(" ".join(answer["error"].split())[:300])
        return answer

    def close(self) -> None:
        self.child.close()
