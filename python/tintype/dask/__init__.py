"""Applies a pipeline to Dask arrays, lazily and chunk by chunk.

>>> import dask.array, tintype.dask
>>> blur = tintype.compile("import filter; input img: u8[W, H]; soft = filter.gaussian(img, 2); output soft[W, H]")
>>> soft = tintype.dask.apply(blur, img=dask.array.ones((5000, 4000), dtype="uint8", chunks=1000))
>>> soft.shape, soft.chunksize
((5000, 4000), (1000, 1000))

| Module | Holds |
| --- | --- |
| `_blocks` | An array's chunks, and which of them a box overlaps |
| `_job` | One application: what each piece reads, and running it on a worker |
| `_graph` | Its passes as layers of a Dask graph |
| `_apply` | The function that checks the arguments, and joins these |
"""

try:
    from ._apply import apply
except ModuleNotFoundError as missing:
    if (missing.name or "").partition(".")[0] != "dask":
        raise
    raise ModuleNotFoundError("`tintype.dask` needs Dask: pip install 'dask[array]'", name="dask") from None

__all__ = ["apply"]
