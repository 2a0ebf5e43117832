#!/usr/bin/env python3
"""Tries the benchmark itself, on tiny sizes and a software device, and judges no time: trial.py BINARY"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from apps import HERE, workloads
from chart import chart
from report import Cell, Results, Row, table
from verify import Judge


def a_run_times_and_checks_and_survives_a_peer(tintype: str, folder: Path) -> None:
    (folder / "harris-small").write_text("#!/bin/sh\necho 'error: no luck' >&2\n")
    (folder / "harris-small").chmod(0o755)
    choice = ["--apps=blur,harris", "--sizes=small", "--columns=vulkan,anderson", "--halide-target=host"]
    places = [f"--tintype={tintype}", f"--out={folder}", f"--halide-timers={folder}"]
    subprocess.run([sys.executable, HERE / "bench.py", *choice, *places], check=True)
    blur, harris = json.loads((folder / "results.json").read_text())["rows"]
    for cell in [blur["cells"]["vulkan"], blur["cells"]["anderson"], harris["cells"]["vulkan"]]:
        assert cell["ms"] > 0 and not cell["wrong"], cell
    assert harris["cells"]["anderson"]["missing"] == "error: no luck"


def the_judge_finds_one_wrong_value(tintype: str, folder: Path) -> None:
    (blur,) = workloads(["blur"], ["small"])
    np.save(folder / "img.npy", np.full((202, 308), 9, "u2"))
    judge, right = Judge(blur, folder, [tintype, f"--in={folder}/img.npy"], 60), np.full((200, 300), 9, "u2")
    in_a_window, elsewhere = right.copy(), right.copy()
    in_a_window[-1, -1] = elsewhere[0, -1] = 8
    assert judge.fault(in_a_window) == "1 of 6912 values differ from the reference"
    assert judge.fault(right) is None
    assert judge.fault(elsewhere) == "1 of 60000 values differ from the first column's"


def a_wrong_result_counts_for_nothing() -> None:
    cells = [Cell(0.0131 / 2), Cell(0.0569 / 8), Cell(0.001, wrong="it differs")]
    names = [("blur", "usual"), ("blur", "large"), ("hist", "usual")]
    results = Results("<a>", 3e12, [Row(*name, {}, cells={"cuda": it}) for name, it in zip(names, cells, strict=True)])
    assert "4.00× of 2" in table(results) and "1. it differs" in table(results)
    assert len(ElementTree.fromstring(chart(results)).findall("{*}g")) == 4  # with the legend's and the mean's


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        a_run_times_and_checks_and_survives_a_peer(sys.argv[1], Path(temporary))
        the_judge_finds_one_wrong_value(sys.argv[1], Path(temporary))
    a_wrong_result_counts_for_nothing()
