"""A job's passes as layers of a Dask graph."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import dask.array
import numpy
from dask.base import tokenize
from dask.blockwise import Blockwise
from dask.delayed import Delayed
from dask.graph_manipulation import bind, clone
from dask.highlevelgraph import HighLevelGraph, Layer, MaterializedLayer
from dask.task_spec import DataNode, Task, TaskRef

from ._blocks import face_of, rim
from ._job import Job, flat_index

# What may stand between an array's storage and a pipeline, and still be cheaper to do again than to keep.
CHEAP_LAYERS = ("astype-", "transpose-")
# A chunk is kept until its neighbours have been read, so a pass keeps a row of them. If a row of a stored image is
# larger than this, each chunk is read once more for its rim instead.
MAX_KEPT_BYTES = 256 << 20


class PassLayer(Layer):  # type: ignore[misc]
    """A task for each piece of a pass, and for each rim that those read. It makes only those that are asked for."""

    has_legacy_tasks = False

    def __init__(self, job: Job, job_key: str, number: int, name: str, sources: Mapping[int, tuple[str, str]]) -> None:
        """For each array that the pass reads, `sources` has its name, and that of the copy that its rims are from."""
        super().__init__()
        self.job, self.job_key, self.number, self.name, self.sources = job, job_key, number, name, sources

    def tasks(self, keys: Iterable[Any]) -> dict[Any, Task]:
        """Those of `keys`, and those of this layer that they depend on."""
        job, number, grid = self.job, self.number, self.job.passes[self.number].grid
        job_ref, token = TaskRef(self.job_key), self.name.rpartition("-")[2]
        rims = {source: f"rim-{tokenize(token, source)}" for source in self.sources}
        tasks: dict[Any, Task] = {}
        pending = list(keys)
        while pending:
            if (key := pending.pop()) in tasks:
                continue
            index, refs = flat_index(key[1:], grid), []
            for source, blocks, box in job.reads(number, index):
                name, rimmed = self.sources[source]
                for overlaps in blocks.overlaps(box):
                    read = chunk = (name, *[overlap.chunk for overlap in overlaps])
                    if face_of(overlaps) and (read := (rims[source], *chunk[1:])) not in tasks:
                        tasks[read] = Task(read, rim, TaskRef((rimmed, *chunk[1:])), blocks.widths)
                    if name == self.name:
                        pending.append(chunk)
                    refs.append(TaskRef(read))
            tasks[key] = Task(key, Job.run, job_ref, number, index, *refs)
        return tasks

    def cull(self, keys: set[Any], all_hlg_keys: Collection[Any]) -> tuple[Layer, Mapping[Any, set[Any]]]:
        tasks = self.tasks(sorted(key for key in keys if isinstance(key, tuple) and key[0] == self.name))
        dependencies = {key: set(task.dependencies) for key, task in tasks.items()}
        return MaterializedLayer(tasks, annotations=self.annotations), dependencies

    def get_output_keys(self) -> set[Any]:
        return set(itertools.product([self.name], *map(range, self.job.passes[self.number].grid)))

    @functools.cached_property
    def all_tasks(self) -> dict[Any, Task]:
        return self.tasks(sorted(self.get_output_keys()))

    def is_materialized(self) -> bool:
        return "all_tasks" in self.__dict__

    def __getitem__(self, key: Any) -> Task:
        return self.all_tasks[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.all_tasks)

    def __len__(self) -> int:
        return len(self.all_tasks)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "all_tasks"}


def outputs(job: Job, inputs: list[dask.array.Array]) -> list[dask.array.Array | None]:
    """An array for each output that isn't empty."""
    token, count = tokenize(job, [array.name for array in inputs]), len(inputs)
    job_key = f"tintype-{token}"
    layers: dict[str, Any] = {job_key: MaterializedLayer({job_key: DataNode(job_key, job)})}
    dependencies: dict[str, set[str]] = {job_key: set()}
    names: list[str] = [array.name for array in inputs]
    # For each array: the inputs that it is made from, and for some of those the last pass that sums them up.
    origins: list[set[int]] = [{index} for index in range(count)]
    summaries: list[dict[int, int]] = [{} for _ in inputs]

    @functools.cache
    def read(index: int, summary: int | None, is_for_rims: bool) -> str:
        array = inputs[index]
        if is_for_rims:
            rows = next((count for count in array.numblocks if count > 1), 1)
            if array.nbytes / rows <= MAX_KEPT_BYTES or not is_stored(array):
                return read(index, summary, False)
        if summary is not None and is_stored(array):
            # Otherwise every chunk would be kept from the first pass until the summary is complete.
            key = (names[summary], *[0] * len(job.passes[summary - count].bounds))
            graph = HighLevelGraph(dict(layers), dict(dependencies))
            array = bind(array, Delayed(key, graph, layer=names[summary]), seed=(names[summary], is_for_rims))
        elif is_for_rims:
            array = clone(array, seed="rims")
        layers.update(array.dask.layers)
        dependencies.update(array.dask.dependencies)
        return str(array.name)

    def add_layer(number: int, name: str, after: Mapping[int, int]) -> str:
        """`after` has the summary that each input's reads wait for."""
        sources = {}
        for source in job.passes[number].sources:
            if source < count:
                summary, has_rims = after.get(source), bool(job.blocks(number, source).widths)
                sources[source] = read(source, summary, False), read(source, summary, has_rims)
            else:
                own = name if source == count + number else repeated(source, after)
                sources[source] = own, own
        layers[name] = PassLayer(job, job_key, number, name, sources)
        dependencies[name] = {job_key, *itertools.chain(*sources.values())} - {name}
        return name

    def repeated(source: int, after: Mapping[int, int]) -> str:
        """A pass straight over stored inputs, such as a wrapped copy, is run again after a summary."""
        each = job.passes[source - count]
        reads = [other for other in each.sources if other != source]
        waits = {other: after[other] for other in reads if other in after}
        if not waits or math.prod(each.grid) == 1 or not all(it < count and is_stored(inputs[it]) for it in reads):
            return names[source]
        name = f"{names[source].rpartition('-')[0]}-{tokenize(names[source], sorted(waits.items()))}"
        return name if name in layers else add_layer(source - count, name, waits)

    for number, each in enumerate(job.passes):
        names.append(f"{re.sub(r'[^A-Za-z0-9_]+', '_', each.name)}-{tokenize(token, number)}")
        earlier = [source for source in each.sources if source != count + number]
        origins.append(set().union(*(origins[source] for source in earlier)))
        after = dict(sorted(pair for source in earlier for pair in summaries[source].items()))
        summaries.append(dict.fromkeys(origins[-1], count + number) if math.prod(each.grid) == 1 else after)
        add_layer(number, names[-1], after)

    def output(number: int, component: int) -> dask.array.Array:
        each, name = job.passes[number], names[count + number]
        graph = HighLevelGraph(layers, dependencies).cull_layers([name])
        meta = numpy.empty([0] * len(each.bounds), each.dtypes[component])
        array = dask.array.Array(graph, name, each.chunks, meta=meta)
        return array if len(each.dtypes) == 1 else array.map_blocks(operator.getitem, component, meta=meta)

    return [place and output(*place) for place in job.split.outputs()]


def is_stored(array: dask.array.Array) -> bool:
    """Whether its chunks come straight from Zarr or the like, so that reading them again gives the same."""
    layers = array.dask.layers

    def is_plain(name: str) -> bool:
        is_read = f"original-{name}" in layers or name.startswith(CHEAP_LAYERS)
        return name.startswith("original-") or (is_read and isinstance(layers[name], Blockwise))

    return array.npartitions > 1 and all(map(is_plain, layers))
