"""Times the compiler on pipelines of growing size, and on some past its limits. Prints docs/limits.md's tables.

Usage: python3 tests/limits/probe.py target/release/tintype
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

START = "input img: f32[W, H]\nf[0] = repeat_edge(img)\n"
STENCIL = "f[j](x, y) = f[j - 1](x - 1, y) + f[j - 1](x + 1, y + j % 2)"


def chain(length: int, link: str, schedule: str = "") -> str:
    return f"{START}repeat j in 1..={length} {{ {link} }}\nlast = f[{length}]\noutput last[W, H]\n{schedule}"


def lets(count: int) -> str:
    return "".join(f"let a{n} = {n} + 1\n" for n in range(count)) + "f(x) = x\noutput f[4]"


def unrolled(steps: int) -> str:
    box = "f[j](x, y) = sum(f[0](x + a, y + b) for a in 0..7, b in 0..7)"
    return chain(1, box, f"schedule {{ last.unroll(x, {steps}).unroll(y, {steps}) }}")


def doubling_defs(count: int) -> str:
    defs = "".join(f"def d{n + 1}(v) = d{n}(v) + d{n}(v + 1)\n" for n in range(count))
    return f"def d0(v) = v\n{defs}f(x) = d{count}(x)\noutput f[4]"


GROWING: dict[str, tuple[Callable[[int], str], list[int]]] = {
    "Stencils in a chain": (lambda n: chain(n, STENCIL), [30, 300, 3000]),
    "Pointwise Funcs in a chain": (lambda n: chain(n, "f[j](x, y) = f[j - 1](x, y) * 0.5 + j"), [90, 900, 9000]),
    "Lines of `let`": (lets, [1000, 10_000, 100_000]),
    "Entries of a table": (lambda n: f"table t: u8 = [{'255, ' * n}]\noutput t[{n}]", [4000, 40_000, 400_000]),
}

REFUSED = {
    "100,000 open brackets": "f(x) = " + "(" * 100_000,
    "`def`s that double 60 times": doubling_defs(60),
    "A `repeat` of 2^60 rounds": "repeat j in 0..1 << 60 { }",
    "A 7 x 7 sum, unrolled 1,024 x 1,024": unrolled(1024),
    "Inlined Funcs that double 40 times": chain(
        40, "f[j](x, y) = f[j - 1](2 * x, y) * f[j - 1](3 * x + 1, y)", "schedule { }"
    ),
}


def measure(binary: str, source: str, status: int) -> str:
    """The CPU time and the peak memory of going from the text to WGSL."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "case.tin")
        path.write_text(source)
        sizes = ["--size", "W=1536,H=2560"] if source.startswith(START) else []
        child = subprocess.Popen([binary, "emit", path, *sizes], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, outcome, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(outcome) != status:
        sys.exit(f"expected exit status {status} for:\n{source[:300]}")
    return f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss // 1024} MB"


def main() -> None:
    for name, (make, counts) in GROWING.items():
        cells = [f"{count:,}: {measure(sys.argv[1], make(count), 0)}" for count in counts]
        print(f"| {name} | {' | '.join(cells)} |")
    for name, source in REFUSED.items():
        print(f"| {name} | {measure(sys.argv[1], source, 1)} |")


if __name__ == "__main__":
    main()
