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
from chart import charts
from processes import Failed, Worker
from report import table
from results import PEERS, Cell, Results, Row
from verify import Judge, disagreements


def a_run_times_and_checks_and_survives_a_peer(tintype: str, folder: Path) -> None:
    (folder / "harris-small").write_text("#!/bin/sh\necho 'error: no luck' >&2\n")
    (folder / "harris-small").chmod(0o755)
    choice = ["--apps=blur,harris,group_by", "--sizes=small", "--columns=vulkan,anderson", "--halide-target=host"]
    places = [f"--tintype={tintype}", f"--out={folder}", f"--halide-timers={folder}"]
    subprocess.run([sys.executable, HERE / "bench.py", *choice, *places], check=True)
    blur, harris, group_by = json.loads((folder / "results.json").read_text())["rows"]
    for cell in [
        blur["cells"]["vulkan"],
        blur["cells"]["anderson"],
        *(row["cells"]["vulkan"] for row in [harris, group_by]),
    ]:
        assert cell["ms"] > 0 and not cell["wrong"], cell
    assert harris["cells"]["anderson"]["missing"] == "error: no luck"


def the_cpu_is_timed_beside_halide(tintype: str, folder: Path) -> None:
    choice = ["--apps=blur", "--small", "--rows=halide,scaling,memory"]
    places = [f"--tintype={tintype}", f"--out={folder}", f"--halide-cache={folder}"]
    subprocess.run([sys.executable, HERE / "bench.py", "cpu", *choice, *places], check=True)
    (blur,) = json.loads((folder / "cpu.json").read_text())["rows"]
    assert set(blur["cells"]) == {"cpu", "one_thread", "process", "halide"}
    assert all(cell["ms"] > 0 and not cell["wrong"] for cell in blur["cells"].values()), blur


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
    assert (
        len(ElementTree.fromstring(charts(results)["chart.svg"]).findall("{*}g")) == 4
    )  # with the legend's and the mean's


def a_column_needs_the_word_of_another_implementation() -> None:
    def faults(**last_values: float) -> dict[str, str]:
        outputs = {column: [np.ones(9, "f4"), np.array([1, last], "f4")] for column, last in last_values.items()}
        return disagreements(heat, outputs, PEERS)

    (heat,) = workloads(["heat3d"], ["small"])
    assert faults(vulkan=2, cuda=2, torch=2, jax=2) == {}
    assert faults(vulkan=2, cuda=2, torch=3, jax=2) == {"torch": "`hottest`: 1 of 2 values differ from vulkan's"}
    assert list(faults(vulkan=3, cuda=3, torch=2, jax=2)) == ["vulkan", "cuda"]
    assert list(faults(vulkan=np.inf, cuda=np.nan, torch=2, jax=2)) == ["vulkan", "cuda"]
    assert list(faults(vulkan=2, cuda=3)) == ["vulkan", "cuda"]


def workloads_are_held_to_the_faster_right_peer() -> None:
    def row(app: str, torch: Cell) -> Row:
        return Row(app, "usual", {}, cells={"vulkan": Cell(1), "tuned": Cell(0.8), "torch": torch, "jax": Cell(8)})

    rows = [row("clahe", Cell(2)), row("rotate", Cell(2, wrong="it differs")), row("mlp_f16", Cell(0.5))]
    lines = [" ".join(line.split()) for line in table(Results("", None, rows)).splitlines()]
    assert "| `workloads`, without `f16` | 4.00× of 2; least 2.00× | 5.00× of 2; least 2.50× |" in lines, lines
    assert "| `more`, with `f16` | 0.50× of 1; least 0.50× | 0.62× of 1; least 0.62× |" in lines, lines
    assert "| `more` | 1.25 of 1 | 1.25, mlp_f16 |" in lines, lines


def a_worker_that_dies_costs_one_answer() -> None:
    echo = "import sys\nfor line in sys.stdin: sys.exit('gone') if 'die' in line else print(line, end='', flush=True)"
    worker = Worker([sys.executable, "-c", echo], 60)
    np.testing.assert_raises_regex(Failed, "no luck", worker.ask, {"error": "no luck"})
    np.testing.assert_raises_regex(Failed, "gone", worker.ask, {"die": 1})
    assert worker.ask({"n": 1}) == {"n": 1}
    worker.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        a_run_times_and_checks_and_survives_a_peer(sys.argv[1], Path(temporary))
        the_cpu_is_timed_beside_halide(sys.argv[1], Path(temporary))
        the_judge_finds_one_wrong_value(sys.argv[1], Path(temporary))
    a_wrong_result_counts_for_nothing()
    a_column_needs_the_word_of_another_implementation()
    workloads_are_held_to_the_faster_right_peer()
    a_worker_that_dies_costs_one_answer()
