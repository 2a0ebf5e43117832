"""Runs the `tintype` commands in the manual's shell blocks, each block in a folder of its own.

shell.py BINARY [PAGE...]
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PHOTOS = {
    ".png": ROOT / "examples/photos/coffee.png",
    ".jpg": ROOT / "core/files/tests/formats/pictures/colour-baseline.jpg",
}
BRIGHT = "input img: f32[W, H, 3]\nbright(x, y, c) = img(x, y, c) * 1.5\noutput bright[W, H, 3]\n"
# These install, build or test Tintype, as the other suites do. Any other command is a mistake.
NOT_RUN = re.compile(r"(\w+=\S+ )*(cargo|pip|npm|nvcc|tar|cd|ln|mkdir|python3|target/\S+|\./library) ")
USAGE_ERROR = 2
CLIP = "ffmpeg -nostdin -v error -f lavfi -i testsrc2=size=64x36 -frames:v 3 in.mp4"


def furnish(folder: Path, binary: Path) -> None:
    """The files that the manual takes for granted."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    shutil.copytree(ROOT / "tests/conformance/apps", folder / "tests/conformance/apps")
    shutil.copy(ROOT / "examples/unsharp.tin", folder)
    (folder / "bright.tin").write_text(BRIGHT)
    (folder / "tintype").symlink_to(binary)
    for name in ["photo.png", "photos/one.png", "scans/two.png", "photo.jpg", "holiday/three.jpg"]:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(PHOTOS[Path(name).suffix], folder / name)


def faults(binary: Path, page: Path, block: str) -> list[str]:
    commands = [line for line in block.replace("\\\n", " ").splitlines() if line and not NOT_RUN.match(line)]
    found, printed = [], ""
    with tempfile.TemporaryDirectory() as name:
        furnish(Path(name), binary)
        environment = os.environ | {"PATH": f"{name}{os.pathsep}{os.environ['PATH']}"}
        for command in commands:
            if "in.mp4" in command and not Path(name, "in.mp4").exists():
                subprocess.run(CLIP.split(), cwd=name, check=True)
            if not re.match(r"(\./)?tintype |ffmpeg .*\| +tintype ", command):
                found.append(f"{page.name}: `{command}` is no command that this script knows")
                continue
            # A link that is cut short stands for the one that was just printed.
            whole = re.sub(r"https://[^']*…", printed.strip(), command)
            done = subprocess.run(
                whole, shell=True, cwd=name, env=environment, capture_output=True, text=True, errors="replace"
            )
            printed = done.stdout
            # Without an NVIDIA GPU, such a command gets only as far as opening the device.
            lacks_cuda = "--backend cuda" in command and done.returncode != USAGE_ERROR and not has_cuda(binary)
            if done.returncode and not lacks_cuda:
                found.append(f"{page.name}: `{command}` ends with status {done.returncode}\n{done.stderr}")
    return found


def has_cuda(binary: Path) -> bool:
    return subprocess.run([binary, "info", "--backend", "cuda"], capture_output=True).returncode == 0


def main(binary: str, *names: str) -> int:
    pages = [Path(name) for name in names] or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    fence = re.compile(r"^```sh\n(.*?)^```", re.MULTILINE | re.DOTALL)
    blocks = [(page, block) for page in pages for block in fence.findall(page.read_text(encoding="utf-8"))]
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda each: faults(Path(binary).resolve(), *each), blocks)
        found = [fault for result in results for fault in result]
    print(*found, f"{len(blocks)} blocks, {len(found)} faults", sep="\n")
    return int(bool(found) or not blocks)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
