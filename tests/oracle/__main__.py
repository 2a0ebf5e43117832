"""Runs a .tin file through Halide. From the repository's root: `PYTHONPATH=tests python -m oracle FILE ...`."""

import argparse
import sys
from pathlib import Path

import numpy as np

from . import OracleError, lower_for_gpu, parse_scalar, realize


def pairs(options: list[str]) -> dict[str, str]:
    return dict(item.split("=", 1) for option in options for item in option.split(",") if item)


def main() -> int:
    parser = argparse.ArgumentParser(prog="oracle", description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--in", dest="inputs", action="append", default=[], metavar="NAME=FILE.npy")
    parser.add_argument("--out", action="append", default=[], metavar="NAME=FILE.npy")
    parser.add_argument("--param", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--lower", metavar="W=64,H=64", help="only check that Halide accepts the schedule, for CUDA")
    args = parser.parse_args()
    try:
        source = args.file.read_text(encoding="utf-8-sig")
        if args.lower is not None:
            lower_for_gpu(source, {name: int(size) for name, size in pairs([args.lower]).items()})
            return 0
        inputs = {name: np.load(path) for name, path in pairs(args.inputs).items()}
        outputs = realize(source, inputs, {name: parse_scalar(text) for name, text in pairs(args.param).items()})
        for name, path in pairs(args.out).items():
            if name not in outputs:
                raise OracleError(f"the pipeline has no output called `{name}`")
            np.save(path, outputs[name])
    except (OracleError, OSError, ValueError) as error:
        print(f"{args.file}: {error}", file=sys.stderr)
        return 1
    return 0


sys.exit(main())
