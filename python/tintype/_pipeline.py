"""The pipeline as a Python function."""

from __future__ import annotations

import itertools
import os
import sys
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, Unpack

from . import _native
from ._dispatch import run
from ._errors import Error, error
from ._interface import Param, Port, identifier
from ._results import Results

if TYPE_CHECKING:
    import inspect

# Until the site is published, where `tintype serve` puts it.
PLAYGROUND = _native.HOMEPAGE or "http://127.0.0.1:8080/"

# By a number that `torch.compile` can take for a constant.
LIVE: weakref.WeakValueDictionary[int, Pipeline] = weakref.WeakValueDictionary()
NUMBERS = itertools.count()


class Options(TypedDict, total=False):
    backend: Literal["auto", "cpu", "vulkan", "metal", "dx12", "cuda", "reference"]
    device: int | str | None
    threads: int | None
    capacity: Mapping[str, int] | None


class Recipe(NamedTuple):
    """All that a pipeline is made from."""

    text: str
    path: str
    imports: tuple[tuple[str, str], ...]
    # A link's params, and the link.
    defaults: tuple[tuple[str, bool | int | float], ...] = ()
    link: str | None = None
    backend: str = "auto"
    device: int | str | None = None
    threads: int | None = None
    capacity: tuple[tuple[str, int], ...] = ()


def with_options(recipe: Recipe, options: Options) -> Recipe:
    changes: dict[str, Any] = dict(options)
    if unknown := set(changes) - set(Options.__annotations__):
        hint = f"the options are {', '.join(Options.__annotations__)}; inputs and params go to the pipeline's call"
        raise error("argument", f"there is no option called `{min(unknown)}`", hint)
    if "capacity" in changes:
        changes["capacity"] = tuple(sorted((changes["capacity"] or {}).items()))
    if (threads := changes.get("threads")) is not None and threads < 1:
        raise error("argument", f"`threads` must be at least 1, not {threads}")
    return recipe._replace(**changes)


class Pipeline:
    """A pipeline, which `tintype.compile` and `tintype.load` make. Call it with its inputs and params.

    Threads may share one, and it pickles.

    Attributes:
        inputs: Its inputs, in order.
        params: Its params, in order.
        outputs: Its outputs, in order, with one for each column of a table and one for its count of rows.
        sizes: The names that its inputs' extents bind.
    """

    def __init__(self, recipe: Recipe, derived: _native.Pipeline | None = None) -> None:
        if not isinstance(recipe, Recipe):
            raise error("argument", "a pipeline is made by `tintype.compile` or `tintype.load`")
        self._recipe, self._is_derived = recipe, derived is not None
        device = None if recipe.device is None else str(recipe.device)
        self._native = native = derived or _native.Pipeline(
            (recipe.text, recipe.path, dict(recipe.imports)), (recipe.backend, device, recipe.threads), recipe.capacity
        )
        self.inputs: tuple[Port, ...] = ports(native.inputs())
        self.outputs: tuple[Port, ...] = ports(native.outputs())
        self.sizes: tuple[str, ...] = tuple(native.sizes())
        self.params: tuple[Param, ...] = tuple(
            with_default(Param(*it), dict(recipe.defaults)) for it in native.params()
        )
        if unknown := [name for name, _ in recipe.capacity if name not in self.sizes and not derived]:
            raise error("argument", f"`capacity` names `{unknown[0]}`, but the sizes are {self.sizes}")

        self._names = [port.name for port in self.inputs] + [param.name for param in self.params]
        names = [*self._names, *self.sizes]
        self._slots = {spelled(name): slot for spelled in (identifier, str) for slot, name in enumerate(names)}
        self._blank: list[Any] = [dict(recipe.defaults).get(name) for name in names]
        self._no_outs: list[Any] = [None] * len(self.outputs)
        self._results = Results(native.groups(), len(self.outputs))
        # What `tintype.torch` has registered for it.
        self._operator: Any = None
        self._number = next(NUMBERS)
        LIVE[self._number] = self

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Runs it, with the GIL released.

        Args:
            *inputs: Arrays for the first inputs, in order.
            **named: Inputs and params by name. Those with defaults may be left out. An array's shape is the declared
                extents reversed, and its strides may be any.
            out: An array to write the output into, or for several a tuple or a dict. It may overlap an input.

        Returns:
            The output, or a named tuple of several. They are NumPy's, PyTorch's, CuPy's, JAX's or Dask's arrays, as
            the inputs are, and on the same device. A table is a named tuple of its columns, cut to its rows.

        Raises:
            ArgumentError: A name, a dtype, a shape or a value is wrong.
            RequirementError: A `require` failed.
        """
        out = named.pop("out") if "out" in named and "out" not in self._slots else None
        if "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling():
            from ._traced import call

            return call(self, inputs, named, out)
        return self._call(inputs, named, out)

    def run(self, arguments: Mapping[str, Any], /, out: Any = None) -> Any:
        """The same as a call, for a pipeline that has an input or a param called `out`."""
        return self._call((), arguments, out)

    def with_options(self, **options: Unpack[Options]) -> Pipeline:
        """The same pipeline, to be run in another way. CUDA arrays always run on their own device.

        Args:
            backend: Where arrays in host memory run. "auto" is the fastest GPU, or with none the CPU; it leaves
                PyTorch's and JAX's CPU arrays on the CPU.
            device: One of the adapters that `tintype info --list` shows, by its index or a part of its name.
            threads: How many the CPU back end uses, in place of one for each core.
            capacity: The greatest value of each size that will vary, as in `{"W": 4096, "H": 4096}`. The first call
                then compiles for all of them.
        """
        return Pipeline(with_options(self._recipe, options))

    @property
    def source(self) -> str:
        """Its text."""
        return self._recipe.text

    @property
    def device(self) -> tuple[str, str]:
        """The back end and the adapter that NumPy's arrays run on. Asking opens it."""
        return self._native.device()

    def link(self, base: str = PLAYGROUND, /, **params: Any) -> str:
        """A link that opens it, with these params, in the playground at `base`. It holds the text, and no arrays."""
        if arrays := [port.name for port in self.inputs if port.name in params]:
            raise error("argument", f"a link can't hold data for the input `{arrays[0]}`")
        return self._native.link(self._recipe.link, self._sort((), params)[len(self.inputs) :], base)

    def interact(self, /, *inputs: Any, **named: Any) -> Any:
        """In Jupyter: a slider for each param, over the outputs for these inputs. It needs `ipywidgets`.

        Params that are named start at those values. The widget has `params`, `result` and `link()`.
        """
        from ._widgets import Panel

        return Panel(self, self._sort(inputs, named))

    def free_memory(self) -> None:
        """Frees the scratch memory that it keeps between calls on host arrays."""
        self._native.free_memory()

    @property
    def __signature__(self) -> inspect.Signature:
        from inspect import Parameter, Signature

        def parameter(name: str, default: object) -> Parameter:
            return Parameter(identifier(name), Parameter.KEYWORD_ONLY, default=default)

        inputs = [parameter(port.name, None if port.has_default else Parameter.empty) for port in self.inputs]
        out = [] if "out" in self._slots else [parameter("out", None)]
        return Signature([*inputs, *(parameter(param.name, param.default) for param in self.params), *out])

    def __repr__(self) -> str:
        arguments, outputs = (", ".join(map(str, each)) for each in ((*self.inputs, *self.params), self.outputs))
        return f"<tintype.Pipeline {os.path.basename(self._recipe.path)}: ({arguments}) -> {outputs}>"

    def _repr_html_(self) -> str:
        from ._graph import html

        return html(self)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._is_derived:
            raise TypeError("a derived pipeline can't be pickled")
        return Pipeline, (self._recipe,)

    @classmethod
    def _wrap(cls, derived: _native.Pipeline) -> Pipeline:
        return cls(Recipe("", "<derived>", ()), derived)

    def _call(self, inputs: tuple[Any, ...], named: Mapping[str, Any], out: Any) -> Any:
        outs = None if out is None else self._results.flatten(out)
        values = self._sort(inputs, named)
        if "dask.array" in sys.modules and any(map(is_lazy, values)):
            if outs:
                raise error(
                    "argument", "Dask's arrays are lazy, so they can't go into `out=`", "use `dask.array.store`"
                )
            from .dask._apply import apply_to_values

            return self._results.group(apply_to_values(self, values), trim=False)
        return self._results.group(run(self, values, outs))

    def _run(self, values: list[Any], outs: list[Any] | None, like: Any = None) -> list[Any]:
        return run(self, values, outs, like)

    def _sort(self, inputs: tuple[Any, ...], named: Mapping[str, Any]) -> list[Any]:
        """A value for each input, param and size, with `None` for a default."""
        values, slots, count = self._blank.copy(), self._slots, len(inputs)
        if count:
            if count > len(self.inputs):
                message = f"{count} arguments have no names, but the pipeline has {len(self.inputs)} inputs"
                raise error("argument", message, "params go by name", f"it is {self!r}")
            values[:count] = inputs
        for name, value in named.items():
            slot = slots.get(name, -1)
            if slot < count:
                raise self._misnamed(name)
            if value is not None:
                values[slot] = value
        return values

    def _misnamed(self, name: str) -> Error:
        import difflib

        if name in self._slots:
            return error("argument", f"`{name}` is given twice, by position and by name")
        known = [identifier(each) for each in self._names]
        if any(port.name == name for port in self.outputs):
            hint = f"`{name}` is an output; to write it in place, pass `out=`"
        elif close := difflib.get_close_matches(str(name), known, 1, 0.7):
            hint = f"did you mean `{close[0]}`?"
        else:
            hint = f"it takes {', '.join(f'`{each}`' for each in known) or 'none'}"
        return error("argument", f"the pipeline has no input or param called `{name}`", hint)


def is_lazy(value: Any) -> bool:
    """Whether it is a Dask array, or wraps one as xarray's do."""
    return hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None


def ports(declared: list[_native.PortFields]) -> tuple[Port, ...]:
    return tuple(Port(name, dtype, tuple(shape), has_default) for name, dtype, shape, has_default in declared)


def with_default(param: Param, defaults: Mapping[str, bool | int | float]) -> Param:
    return param._replace(default=type(param.default)(defaults.get(param.name, param.default)))
