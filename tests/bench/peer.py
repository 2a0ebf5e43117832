"""Runs and times pipelines in one library, as a `processes.Worker`: peer.py torch|jax|cupy

A request is a line of JSON, and so is its answer. It has a `task` (`run` or `time`), the pipeline's `app` and `group`,
its `params`, and the paths of its `inputs` and `outputs`. What `run` compiles is kept for `time`.
"""

from __future__ import annotations

import importlib
import inspect
import json
import os
import sys
import time
import traceback
from typing import Any

import numpy as np
from peers.timing import set_count

# By default, each of torch's compilers starts a process for every core, and JAX takes most of the GPU's memory.
os.environ |= {"TORCHINDUCTOR_COMPILE_THREADS": "1", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


class Program:
    """A pipeline that is compiled, with its inputs on the device."""

    def __init__(self, library: Any, version: Any, request: dict[str, Any]) -> None:
        def call(*inputs: Any) -> tuple[Any, ...]:
            result = version(*inputs, **params)
            return result if isinstance(result, tuple) else (result,)

        named = inspect.signature(version).parameters
        params = {name: value for name, value in request["params"].items() if name in named}
        arrays = [np.load(path) for path in request["inputs"]]
        self.library, self.run, self.inputs = library, library.program(call), [library.upload(it) for it in arrays]
        start = time.perf_counter()
        outputs = [library.download(output) for output in self.run(*self.inputs)]
        self.compile_ms = 1000 * (time.perf_counter() - start)
        self.intermediate_bytes = library.intermediate_bytes(self.run, self.inputs)
        self.set_bytes = sum(array.nbytes for array in arrays + outputs)
        for path, output in zip(request["outputs"], outputs, strict=True):
            np.save(path, output)

    def time(self) -> dict[str, Any]:
        ways = self.library.time(self.run, self.inputs, set_count(self.set_bytes))
        report = {"median_ms": min(ways.values()), "ways": ways, "compile_ms": self.compile_ms}
        return report | {"intermediate_bytes": self.intermediate_bytes} | dict(self.library.description())


def serve(name: str) -> None:
    # Whatever the library prints goes with the errors.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    library = importlib.import_module(f"peers.{name}_library")
    programs: dict[str, Program] = {}
    for request in map(json.loads, sys.stdin):
        try:
            key = request["outputs"][0]
            if key not in programs:
                version = getattr(importlib.import_module(f"peers.{name}_{request['group']}"), request["app"])
                programs[key] = Program(library, version, request)
            answer = programs.pop(key).time() if request["task"] == "time" else {}
        except Exception as error:
            traceback.print_exc()
            answer = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
