"""The code that `tintype emit` writes for the cases, for the tests that only compile it."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from conformance import Case, cases

TESTS = Path(__file__).resolve().parent.parent


def accepted_cases(paths: tuple[str, ...]) -> list[Case]:
    """Those under `paths`, or else all, that aren't meant to be refused."""
    folders = [str(TESTS / folder) for folder in ["conformance", "numbers", "platforms"]]
    return [case for case in cases(list(paths) or folders) if not case.headers("refuse")]


def emit(binary: str, case: Case, target: str, run: dict[str, str]) -> subprocess.CompletedProcess[bytes]:
    """Where `run` gives no sizes, they are those of the case's first stored inputs."""
    params = case.params(run)
    settings = [f"--{'param' if name in params else 'size'}={name}={value}" for name, value in run.items()]
    data = case.path.with_suffix(".npz")
    with tempfile.TemporaryDirectory() as folder:
        stored = np.load(data) if run == params and data.exists() else {}
        for key in (key for key in stored if key.startswith("0/in/")):
            name = key.split("/")[2]
            np.save(f"{folder}/{name}.npy", stored[key])
            settings.append(f"--in={name}={folder}/{name}.npy")
        return subprocess.run([binary, "emit", str(case.path), f"--target={target}", *settings], capture_output=True)
