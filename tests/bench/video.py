#!/usr/bin/env python3
"""Times `tintype run` on a y4m stream between two pipes, beside `cat` in its place: `cargo xtask bench video`.

The rate is taken at the pipe's far end, from the first frames to the last; the whole time includes starting up.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
WARM_UP_FRAMES = 10


class Timing(NamedTuple):
    frames_per_second: float
    seconds: float
    first_frame: bytes


def make_frame(width: int, height: int) -> bytes:
    """Smooth colours with some grain, in 4:2:0."""
    random = np.random.default_rng(0)
    sizes = [(height, width), *[((height + 1) // 2, (width + 1) // 2)] * 2]
    waves = [np.sin(np.arange(w) / 17 + np.arange(h)[:, None] / (23 + 5 * at)) for at, (h, w) in enumerate(sizes)]
    planes = [
        128 + scale * wave + random.normal(0, 2, wave.shape) for scale, wave in zip((60, 20, 20), waves, strict=True)
    ]
    return b"FRAME\n" + b"".join(plane.astype("u1").tobytes() for plane in planes)


def measure(command: list[str], header: bytes, frame: bytes, count: int) -> Timing:
    def feed(pipe: int) -> None:
        with open(pipe, "wb") as stream:
            stream.write(header)
            for _ in range(count):
                stream.write(frame)

    (inlet, source), start = os.pipe(), time.perf_counter()
    with subprocess.Popen(command, stdin=inlet, stdout=subprocess.PIPE) as process:
        os.close(inlet)
        threading.Thread(target=feed, args=[source], daemon=True).start()
        assert process.stdout
        process.stdout.readline()
        first, spare, arrivals = process.stdout.read(len(frame)), bytearray(len(frame)), [time.perf_counter()]
        while process.stdout.readinto(spare) == len(frame):  # type: ignore[attr-defined]
            arrivals.append(time.perf_counter())
    if process.returncode or len(arrivals) != count:
        sys.exit(f"`{' '.join(command)}` gave {len(arrivals)} of {count} frames, and status {process.returncode}")
    steady = arrivals[min(WARM_UP_FRAMES, count - 2) :]
    return Timing((len(steady) - 1) / (steady[-1] - steady[0]), time.perf_counter() - start, first)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tintype", type=Path, default=ROOT / "target/release/tintype", help="the binary")
    parser.add_argument("--pipeline", type=Path, default=ROOT / "examples/unsharp.tin", help="it must keep the size")
    parser.add_argument("--backends", default="auto", help="any of `--backend`'s values, with commas")
    parser.add_argument("--size", default="3840x2160")
    parser.add_argument("--frames", type=int, default=300, help="at least 2")
    parser.add_argument("--repeats", type=int, default=3, help="the median counts")
    args = parser.parse_args()
    width, height = map(int, args.size.split("x"))
    header, frame = f"YUV4MPEG2 W{width} H{height} F60:1 Ip A1:1 C420mpeg2\n".encode(), make_frame(width, height)
    run = [str(args.tintype), "run", str(args.pipeline), "--in", "-", "--out", "-", "--backend"]
    commands = {"cat": ["cat"], **{f"tintype, {name}": [*run, name] for name in args.backends.split(",")}}

    print(f"{args.frames} frames of {args.size} in 4:2:0, through {args.pipeline.name}\n")
    print("| In the pipe | Frames a second | Time of a frame, to `cat`'s | Whole run, s |\n| --- | --- | --- | --- |")
    rates, pictures = [], []
    for name, command in commands.items():
        timings = [measure(command, header, frame, args.frames) for _ in range(args.repeats)]
        rates.append(median(timing.frames_per_second for timing in timings))
        pictures.append(np.frombuffer(timings[0].first_frame, "u1").astype(int))
        seconds = median(timing.seconds for timing in timings)
        print(f"| {name} | {rates[-1]:.1f} | {rates[0] / rates[-1]:.2f} | {seconds:.2f} |", flush=True)
    if any(np.abs(picture - pictures[1]).max() > 1 for picture in pictures[2:]):
        sys.exit("the back ends' frames differ")
    return 0


if __name__ == "__main__":
    sys.exit(main())
