"""Has Halide schedule a pipeline with Adams2019 and compile it. It is a process of its own, since Halide may abort.

adams.py PIPELINE.tin SETTINGS.json TARGET CORES LIBRARY.so   prints the CPU seconds that Halide took

The pipeline goes through the oracle and not the export, to be as Halide's authors would write it: with Halide's own
boundary conditions, whose loops it partitions, and with short stencils written out. Sizes and params are constants.
"""

from __future__ import annotations

import json
import operator
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import reduce
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import halide as hl

sys.path.append(str(Path(__file__).resolve().parent.parent))
from oracle import tree  # noqa: E402
from oracle.funcs import BOUNDARY_CONDITIONS, Func, boundary_condition, pure_variables  # noqa: E402
from oracle.parser import parse  # noqa: E402
from oracle.translate import Pipeline, Scalar, Scope  # noqa: E402
from oracle.values import TYPES, Value, is_constant, typed  # noqa: E402

# The longest reduction that one of Halide's apps writes out is stencil_chain's.
MAX_WRITTEN_TERMS = 25
FOLDS = {"sum": operator.add, "product": operator.mul, "minimum": hl.min, "maximum": hl.max}


class Tuned(Pipeline):
    def __init__(self, statements: list[tree.Statement], params: dict[str, Scalar], sizes: dict[str, int]) -> None:
        self.images: list[tuple[hl.ImageParam, list[int]]] = []
        super().__init__(statements, {}, params, sizes)

    def input(self, declaration: tree.Input, scope: Scope) -> Func:
        func = super().input(declaration, scope)
        self.images.append((func.halide, func.extents))
        return func

    def param(self, declaration: tree.Param, scope: Scope) -> hl.Expr:
        value = self.given_params.pop(declaration.name, self.evaluate(declaration.default, scope))
        return typed(value, TYPES[declaration.type])

    def reduction(self, kind: str, argument: tree.Comprehension, scope: Scope) -> Value:
        loops = argument.domain.loops
        ranges = [self.range(each, scope) for _, each in loops]
        if kind in FOLDS and not argument.domain.predicate and all(is_constant(it.start, it.stop) for it in ranges):
            steps = [range(each.start, each.stop) for each in reversed(ranges)]
            if 0 < prod(map(len, steps)) <= MAX_WRITTEN_TERMS:
                names = [name for name, _ in reversed(loops)]
                points = (dict(zip(names, map(hl.i32, point), strict=True)) for point in product(*steps))
                return reduce(FOLDS[kind], [typed(self.evaluate(argument.body, scope.new_child(it))) for it in points])
        return super().reduction(kind, argument, scope)


class Fenced(Tuned):
    def input(self, declaration: tree.Input, scope: Scope) -> Func:
        func = super().input(declaration, scope)
        return replace(boundary_condition("repeat_edge", func), extents=func.extents)


def make_dense(buffer: Any, extents: list[int]) -> None:
    for dimension, extent in enumerate(extents):
        buffer.dim(dimension).set_bounds(0, extent).set_stride(prod(extents[:dimension]))


def output(func: Any, extents: list[int]) -> hl.Func:
    if func.has_update_definition():
        # An update may need a larger region than the output's.
        variables, cropped = pure_variables(len(extents)), hl.Func()
        cropped[variables] = func[variables]
        func = cropped
    make_dense(func.output_buffer(), extents)
    for variable, extent in zip(func.args(), extents, strict=True):
        func.bound(variable, 0, extent).set_estimate(variable, 0, extent)
    return func


def autoschedule(built: Tuned, target: hl.Target, cores: str) -> hl.Pipeline:
    for image, extents in built.images:
        make_dense(image, extents)
        image.set_estimates([(0, extent) for extent in extents])
    pipeline = hl.Pipeline([output(func.halide, extents) for func, extents in built.outputs.values()])
    pipeline.apply_autoscheduler(target, hl.AutoschedulerParams("Adams2019", {"parallelism": cores}))
    return pipeline


def stays_inside_inputs(built: Tuned, pipeline: hl.Pipeline) -> bool:
    for image, extents in built.images:
        image.set(hl.Buffer(image.type(), extents))
    try:
        pipeline.realize([hl.Buffer(func.halide.type(), extents) for func, extents in built.outputs.values()])
    except hl.HalideError:
        return False
    return True


def main(path: str, settings: str, target_name: str, cores: str, library: str) -> None:
    hl.load_plugin(str(next(Path(hl.install_dir()).glob("lib*/libautoschedule_adams2019.*"))))
    given, source, target = json.loads(settings), Path(path).read_text(), hl.Target(target_name)
    # A schedule's tiles may overhang an input that has no boundary condition. Then it is given one.
    for kind in (Tuned, Fenced):
        start = time.process_time()
        built = kind(parse(source), given["params"], given["sizes"])
        pipeline = autoschedule(built, target, cores)
        scheduling = time.process_time() - start
        if any(name in source for name in BOUNDARY_CONDITIONS) or stays_inside_inputs(built, pipeline):
            break
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        pipeline.compile_to_object(f"{folder}/pipeline.o", [image for image, _ in built.images], "pipeline", target)
        seconds = scheduling + time.process_time() - start
        subprocess.run(["g++", "-shared", "-s", f"{folder}/pipeline.o", "-o", library, "-lpthread"], check=True)
    outputs = [{"type": str(func.halide.type()), "extents": extents} for func, extents in built.outputs.values()]
    print(json.dumps({"compile_seconds": seconds, "outputs": outputs}))


if __name__ == "__main__":
    main(*sys.argv[1:])
