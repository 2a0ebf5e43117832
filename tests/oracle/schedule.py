"""Applies a schedule block to a Halide pipeline. Most directives are Halide's methods of the same name."""

from dataclasses import dataclass
from typing import TypeAlias

import halide as hl

from . import tree
from .errors import OracleError, Unsupported, at_line
from .funcs import Func
from .translate import Pipeline, Scope

SPLITS = ("split", "tile", "gpu_tile")

Loop: TypeAlias = hl.Var | hl.RVar


@dataclass
class Stage:
    """A Func's definition, or one of its updates."""

    func: Func
    halide: hl.Func | hl.Stage
    # The stages of one Func share this.
    loops: dict[str, Loop]

    def loop(self, node: tree.Expr) -> Loop:
        if name_of(node) not in self.loops:
            raise OracleError(f"there is no loop called `{name_of(node)}`")
        return self.loops[name_of(node)]


def apply_schedule(pipeline: Pipeline) -> None:
    scope = pipeline.scope.new_child()
    Scheduler(pipeline).execute_all(pipeline.directives, scope, scope)


def name_of(node: tree.Expr) -> str:
    if not isinstance(node, tree.Name):
        raise OracleError("expected a loop's name")
    return node.text


class Scheduler:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.loops: dict[Func, dict[str, Loop]] = {}

    def execute_all(self, statements: list[tree.Statement], scope: Scope, func_scope: Scope) -> None:
        for statement in statements:
            with at_line(statement.line):
                match statement.kind:
                    case tree.Let(name, value):
                        scope[name] = self.pipeline.evaluate(value, scope)
                    case tree.Repeat(variable, range_, body):
                        for round_ in self.pipeline.rounds(range_, scope):
                            self.execute_all(body, scope.new_child({variable: round_}), func_scope)
                    case tree.Assign(target, "=", chain, tree.Domain([], None)):
                        func_scope[self.pipeline.path(target, scope)] = self.apply_chain(chain, scope).func
                    case tree.Evaluate(chain):
                        self.apply_chain(chain, scope)
                    case _:
                        raise OracleError("expected a directive")

    def definition(self, func: Func) -> Stage:
        variables = func.halide.args() if isinstance(func.halide, hl.Func) else []
        return Stage(func, func.halide, self.loops.setdefault(func, dict(zip(func.variables, variables, strict=False))))

    def apply_chain(self, node: tree.Expr, scope: Scope) -> Stage:
        """Applies `f.first(...).second(...)`, and gives the stage that a further directive would apply to."""
        match node:
            case tree.Call(tree.Member(owner, directive), arguments):
                return self.apply(self.apply_chain(owner, scope), directive, arguments, scope)
        return self.definition(self.pipeline.func(node, scope))

    def apply(self, stage: Stage, directive: str, arguments: list[tree.Expr], scope: Scope) -> Stage:
        func = stage.func
        match directive, arguments:
            case "update", _:
                index = self.pipeline.integer(arguments[0], scope) if arguments else 0
                if not 0 <= index < len(func.update_variables):
                    raise OracleError(f"there is no update {index}")
                loops = self.definition(func).loops
                loops.update(func.update_variables[index])
                return Stage(func, func.halide.update(index), loops)
            case "in", consumers:
                wrapper = func.halide.in_(*[self.apply_chain(consumer, scope).func.halide for consumer in consumers])
                return self.definition(Func(wrapper, func.variables))
            case "rfactor", [loop, variable]:
                intermediate = stage.halide.rfactor(stage.loop(loop), hl.Var(name_of(variable)))
                remaining = {name: each for name, each in stage.loops.items() if isinstance(each, hl.RVar)}
                remaining.pop(name_of(loop), None)
                variables = [*func.variables, name_of(variable)]
                return self.definition(Func(intermediate, variables, update_variables=[remaining]))
            case "compute_at" | "store_at", [consumer, loop]:
                host = self.apply_chain(consumer, scope)
                getattr(stage.halide, directive)(host.func.halide, host.loop(loop))
            case _ if hasattr(stage.halide, directive):
                getattr(stage.halide, directive)(*self.arguments(stage, directive, arguments, scope))
            case _:
                raise Unsupported(f"the directive `{directive}` here")
        return stage

    def arguments(self, stage: Stage, directive: str, written: list[tree.Expr], scope: Scope) -> list[object]:
        """Halide's arguments: the existing loops, the new ones, the numbers, and a tail strategy if it splits."""
        names = [each for each in written if isinstance(each, tree.Name)]
        names = [name for name in names if name.text in stage.loops or name.text not in scope]
        numbers = [hl.i32(self.pipeline.integer(each, scope)) for each in written[len(names) :]]
        existing = len(numbers) if directive in SPLITS else 2 if directive == "fuse" else len(names)
        loops = [stage.loop(name) for name in names[:existing]]
        if names and not loops:
            raise OracleError(f"wrong arguments for `{directive}`")
        for position, name in enumerate(names[existing:]):
            kind = hl.RVar if isinstance(loops[position % existing], hl.RVar) else hl.Var
            if not isinstance(stage.loops.get(name.text), kind):
                # Halide keeps `_0`, `_1` and so on for its implicit variables.
                stage.loops[name.text] = kind(f"v{name.text}" if name.text.startswith("_") else name.text)
            loops.append(stage.loops[name.text])
        splits = directive in SPLITS or (directive in ("unroll", "vectorize") and numbers)
        return [*loops, *numbers, *([hl.TailStrategy.GuardWithIf] if splits else [])]
