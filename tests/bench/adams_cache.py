"""The libraries that `adams.py` compiles, kept by content. They can be built on one machine and timed on another."""

from __future__ import annotations

import hashlib
import json
import platform
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from apps import HERE, Workload
from processes import Command, Failed, run

# Change it along with what `adams.py` builds. A machine that only times has no Halide to ask for its version.
RECIPE = "Halide 21, 1"
AVX2 = "x86-64-linux-sse41-avx-f16c-fma-avx2"
# Best first, each with Halide's target and the flags of /proc/cpuinfo that it needs.
INSTRUCTION_SETS = {
    "avx512": (f"{AVX2}-avx512-avx512_skylake", {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}),
    "avx2": (AVX2, {"avx2", "fma", "f16c"}),
    "neon": ("arm-64-linux", {"asimd"}),
}


def processor() -> dict[str, str]:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    return {key.strip(): value.strip() for key, _, value in lines}


def processor_name() -> str:
    return processor().get("model name", platform.machine())


def instruction_sets() -> list[str]:
    """Those that this machine has, best first."""
    flags = set(f"{processor().get('flags')} {processor().get('Features')}".split())
    return [name for name, (_, needed) in INSTRUCTION_SETS.items() if needed <= flags]


@dataclass
class Cache:
    folder: Path
    # What the autoscheduler is told.
    cores: int

    def record_path(self, workload: Workload, instructions: str) -> Path:
        digest = hashlib.sha256(json.dumps([RECIPE, workload.case.source, workload.sizes]).encode()).hexdigest()
        return self.folder / f"{workload.app}-{digest[:12]}-{instructions}-{self.cores}.json"

    def build(self, workload: Workload, instructions: str, seconds: float) -> None:
        """Leaves a library and a record of it, or only a record of why there is none. Either is kept."""
        path, params = self.record_path(workload, instructions), workload.params
        if path.exists():
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        sizes = {name: int(value) for name, value in workload.sizes.items() if name not in params}
        settings, target = json.dumps({"sizes": sizes, "params": params}), INSTRUCTION_SETS[instructions][0]
        arguments: Command = [workload.case.path, settings, target, str(self.cores), path.with_suffix(".so")]
        try:
            record = json.loads(run([sys.executable, HERE / "adams.py", *arguments], seconds).splitlines()[-1])
        except Failed as error:
            record = {"missing": f"Adams2019: {error}"}
        path.write_text(json.dumps(record | {"compiled_on": processor_name(), "instructions": instructions}))
        print(f"{workload.name}, {instructions}: {record.get('missing', 'built')}", file=sys.stderr, flush=True)

    def find(self, workload: Workload) -> dict[str, Any]:
        """The record of the library for the best instruction set that this machine has."""
        for path in (self.record_path(workload, each) for each in instruction_sets()):
            if path.exists():
                record: dict[str, Any] = json.loads(path.read_text())
                if "missing" in record:
                    raise Failed(record["missing"])
                return record | {"library": str(path.with_suffix(".so"))}
        raise Failed(f"{self.folder} has no library for {self.cores} cores")
