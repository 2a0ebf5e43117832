"""Sliders for a pipeline's params, over its outputs."""

from __future__ import annotations

import math
from html import escape
from typing import Any

try:
    import ipywidgets
except ImportError as missing:
    raise ImportError("sliders need ipywidgets: pip install ipywidgets") from missing

from ._errors import Error
from ._interface import Param
from ._libraries import LIBRARIES
from ._pipeline import PLAYGROUND, Pipeline

# About how many places a float's slider has.
STEPS = 200
# An output that is smaller on a side is shown as numbers.
MIN_PICTURE = 8


class Panel(ipywidgets.VBox):  # type: ignore[misc]
    """Runs a pipeline again whenever a slider moves.

    Attributes:
        controls: The slider or the check box of each param, by name.
        result: What the last run returned, or `None` if it failed.
    """

    def __init__(self, pipeline: Pipeline, values: list[Any]) -> None:
        self.pipeline, self.values = pipeline, values
        self.result: Any = None
        given = values[len(pipeline.inputs) :]
        pipeline._native.check_scalars(given)
        self.controls = {param.name: control(param, it) for param, it in zip(pipeline.params, given, strict=False)}
        self.shown = ipywidgets.HBox(layout={"flex_flow": "row wrap", "align_items": "flex-start"})
        self.failure = ipywidgets.HTML()
        super().__init__([*self.controls.values(), self.failure, self.shown])
        self.show()
        for each in self.controls.values():
            each.observe(self.changed, "value")

    @property
    def params(self) -> dict[str, Any]:
        """The values that the sliders have now."""
        return {name: each.value for name, each in self.controls.items()}

    def link(self, base: str = PLAYGROUND) -> str:
        """A link to the playground, with the values that the sliders have now."""
        return self.pipeline.link(base, **self.params)

    def changed(self, change: object) -> None:
        try:
            self.show()
            self.failure.value = ""
        except Error as failure:
            self.result = None
            self.failure.value = f'<pre style="line-height:1.3;color:#d9534f">{escape(str(failure))}</pre>'

    def show(self) -> None:
        pipeline, first = self.pipeline, len(self.pipeline.inputs)
        self.values[first : first + len(self.controls)] = self.params.values()
        flat = pipeline._run(self.values, None)
        self.result = pipeline._results.group(flat)
        arrays = [LIBRARIES[type(array)].download(array) for array in flat]
        contents = []
        for group in pipeline._results.groups:
            gathered, array = group.gather(arrays, trim=True), arrays[group.first]
            is_large = sum(extent >= MIN_PICTURE for extent in array.shape) >= 2
            may_be_picture = is_large and not group.columns and group.rows is None
            png = may_be_picture and pipeline._native.png(group.first, (array.dtype.name, array.shape), array.tobytes())
            columns = zip(group.columns, gathered, strict=True) if group.columns else [(group.name, gathered)]
            contents.append(png or "\n".join(f"{name} = {column}" for name, column in columns))
        # Keeping the widgets spares the page a flicker.
        if [isinstance(it, bytes) for it in contents] != [
            isinstance(it, ipywidgets.Image) for it in self.shown.children
        ]:
            picture = {"max_width": "100%", "object_fit": "contain", "margin": "4px"}
            self.shown.children = [
                ipywidgets.Image(layout=picture) if isinstance(it, bytes) else ipywidgets.HTML() for it in contents
            ]
        for widget, it in zip(self.shown.children, contents, strict=True):
            widget.value = it if isinstance(it, bytes) else f'<pre style="line-height:1.3">{escape(it)}</pre>'


def control(param: Param, given: Any) -> Any:
    value = type(param.default)(param.default if given is None else given)
    looks = {"description": param.name, "style": {"description_width": "8em"}}
    if param.dtype == "bool":
        return ipywidgets.Checkbox(value, **looks)
    reach = 2 * abs(value) or (1 if isinstance(value, float) else 10)
    low, high = param.range or (-reach if value < 0 else 0, reach)
    looks["layout"] = {"width": "32em", "max_width": "100%"}
    if isinstance(value, int):
        if not param.range:
            import numpy

            high = min(high, numpy.iinfo(param.dtype).max)
            low = max(low, numpy.iinfo(param.dtype).min)
        return ipywidgets.IntSlider(value, min=low, max=high, **looks)
    exponent = math.floor(math.log10(high / STEPS - low / STEPS)) if high > low else 0
    return ipywidgets.FloatSlider(
        value, min=low, max=high, step=10.0**exponent, readout_format=f".{max(0, -exponent)}f", **looks
    )
