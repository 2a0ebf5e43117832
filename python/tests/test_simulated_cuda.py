"""The path of CUDA arrays, on a simulated driver that runs simple kernels on the CPU. It needs g++."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).with_name("simulated_cuda")


def test_on_a_simulated_driver(tmp_path: Path) -> None:
    driver = tmp_path / "libcuda.so.1"
    settings = [f'-DSCRATCH="{tmp_path}"', f"-DHEADER=\"'{FOLDER / 'kernel.h'}'\""]
    subprocess.run(
        ["g++", "-std=c++20", "-shared", "-fPIC", *settings, FOLDER / "driver.cpp", "-o", driver], check=True
    )
    for name in ("libcuda.so", "libnvrtc.so.13"):
        (tmp_path / name).symlink_to(driver)
    paths = os.pathsep.join([str(FOLDER.parent), *os.environ.get("PYTHONPATH", "").split(os.pathsep)])
    environment = {"LD_LIBRARY_PATH": str(tmp_path), "TINTYPE_CACHE": str(tmp_path / "cache"), "PYTHONPATH": paths}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", str(FOLDER / "scenarios.py")]
    assert subprocess.run(command, env=os.environ | environment).returncode == 0
