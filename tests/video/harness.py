"""What the tests of video share: a folder to work in, FFmpeg's frames, and a reader of y4m."""

from __future__ import annotations

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float64]

IDENTITY = "input img: f32[W, H, 3]\nout(x, y, c) = img(x, y, c)\noutput out[W, H, 3]\n"
NEGATIVE = "input img: u8[W, H]\nout(x, y) = 255 - img(x, y)\noutput out[W, H]\n"
Y4M = "-strict -1 -f yuv4mpegpipe -"
TIMEOUT = 120


def ffmpeg(arguments: str, stdin: bytes = b"") -> bytes:
    command = ["ffmpeg", "-v", "error", *arguments.split()]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True, timeout=TIMEOUT).stdout


def clip(options: str, size: str = "38x22", frames: int = 3) -> bytes:
    """FFmpeg's test pattern, which has sharp edges between saturated colours."""
    return ffmpeg(f"-f lavfi -i testsrc=size={size}:rate=30000/1001 -frames:v {frames} {options}")


def grey_clip(*levels: int, tags: str = "W4 H2 F10:1 Cmono") -> bytes:
    return f"YUV4MPEG2 {tags}\n".encode() + b"".join(b"FRAME\n" + bytes([level] * 8) for level in levels)


def samples(data: bytes, dtype: str = "u1") -> Samples:
    return np.frombuffer(data, dtype).astype(np.float64)


def split(stream: bytes, frame_bytes: int) -> tuple[list[str], list[bytes]]:
    """The tags and the frames of a y4m stream, which must hold nothing else."""
    header, _, body = stream.partition(b"\n")
    step = len(b"FRAME\n") + frame_bytes
    assert header.startswith(b"YUV4MPEG2 ") and len(body) % step == 0, (header[:80], len(body))
    frames = [body[start : start + step] for start in range(0, len(body), step)]
    assert all(frame.startswith(b"FRAME\n") for frame in frames)
    return header.decode().split()[1:], [frame[-frame_bytes:] for frame in frames]


def levels(stream: bytes) -> list[int]:
    """The first sample of each frame of a `grey_clip`."""
    return [frame[0] for frame in split(stream, 8)[1]]


class Case(unittest.TestCase):
    """Runs the binary that `TINTYPE` names, in a folder of its own."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def command(self, pipeline: str, arguments: str) -> list[str]:
        (self.folder / "p.tin").write_text(pipeline)
        backend = [] if "--backend" in arguments else ["--backend", os.environ.get("TINTYPE_BACKEND", "cpu")]
        return [str(Path(os.environ["TINTYPE"]).resolve()), "run", "p.tin", *arguments.split(), *backend]

    def finish(
        self, pipeline: str, arguments: str, stdin: bytes = b"", status: int = 0, says: str = ""
    ) -> subprocess.CompletedProcess[bytes]:
        command = self.command(pipeline, arguments)
        done = subprocess.run(command, input=stdin, capture_output=True, cwd=self.folder, timeout=TIMEOUT)
        self.assertEqual(done.returncode, status, done.stderr.decode())
        self.assertIn(says, done.stderr.decode())
        return done

    def filter(self, pipeline: str, stdin: bytes, arguments: str = "") -> bytes:
        return self.finish(pipeline, f"--in - --out - {arguments}", stdin).stdout

    def start(self, pipeline: str, arguments: str) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            self.command(pipeline, arguments), stdin=pipe, stdout=pipe, stderr=pipe, cwd=self.folder, bufsize=0
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def listing(self) -> list[str]:
        return sorted(path.name for path in self.folder.iterdir() if path.name != "p.tin")

    def assert_close(self, actual: Samples, expected: Samples, tolerance: float) -> None:
        self.assertEqual(actual.shape, expected.shape)
        self.assertLessEqual(np.abs(actual - expected).max(), tolerance)
