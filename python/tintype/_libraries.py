"""How each array library hands over its arrays, its streams and its allocator.

A library is looked at only once one of its arrays is, so none is ever imported here but NumPy.
"""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from . import _native
from ._errors import error

HOST = -1
# DLPack's device types.
ON_HOST, ON_CUDA = (1, 3), (2, 13)
# DLPack's number for the stream whose handle is 0.
LEGACY_STREAM = 1


class Library:
    """NumPy, and whatever it can make an array of."""

    # Whether `auto` runs its host arrays on the CPU, since its users choose a device by moving them.
    prefers_cpu = False
    is_mutable = True

    def device(self, array: Any) -> int:
        """The ordinal of its GPU, or `HOST`."""
        return HOST

    def describe(self, array: Any) -> tuple[str, tuple[int, ...]]:
        """NumPy's name for its dtype, and its shape."""
        viewed = self.to_numpy(array)
        return viewed.dtype.name, viewed.shape

    def to_numpy(self, array: Any) -> Any:
        import numpy

        if "numpy.ma" in sys.modules and numpy.ma.is_masked(array):
            raise error("argument", "a pipeline can't see an array's mask", "pass `array.filled(value)`")
        return numpy.asarray(array)

    def download(self, array: Any) -> Any:
        """As `to_numpy`, from any device."""
        return self.to_numpy(array)

    def from_numpy(self, array: Any, like: Any) -> Any:
        """The array as one of its own, on the device of `like`."""
        return array

    def cast_text(self, name: str, dtype: str) -> str:
        return f'{name}.astype("{dtype}")'

    def transpose_text(self, name: str, axes: tuple[int, ...]) -> str:
        return f"{name}.transpose{axes}"

    def is_tracked(self, array: Any) -> bool:
        """Whether autograd must see what is done with it."""
        return False

    def mark_written(self, array: Any) -> None:
        pass

    def stream(self, ordinal: int) -> int | None:
        """The stream that orders its work and its frees, if it has one to offer."""
        return None

    def export(self, array: Any) -> Any:
        """A capsule, for use in the library's own stream."""
        raise NotImplementedError

    def export_to(self, array: Any, stream: int) -> Any:
        """A capsule, once `stream` waits for the array's contents."""
        return array.__dlpack__(stream=stream or LEGACY_STREAM)

    def allocate(self, ordinal: int, dtype: str, shape: tuple[int, ...]) -> tuple[Any, Any]:
        """An array on a GPU, and its capsule."""
        array = _native.CudaArray(ordinal, dtype, shape)
        return array, array.__dlpack__()

    def adopt(self, array: Any, dtype: str, like: Any) -> Any:
        """What `allocate` gave, as one of its own, after the run."""
        return array


class Literals(Library):
    """Lists and tuples, which take the declared dtype and the device of the other arrays."""


class DLPack(Library):
    """Any other library with the array API's `__dlpack__`."""

    def device(self, array: Any) -> int:
        kind, ordinal = array.__dlpack_device__()
        if kind in ON_CUDA:
            return int(ordinal)
        if kind in ON_HOST:
            return HOST
        raise error("unsupported", f"an array is on DLPack's device type {int(kind)}", "move it to the CPU or to CUDA")

    def describe(self, array: Any) -> tuple[str, tuple[int, ...]]:
        if self.device(array) == HOST:
            return super().describe(array)
        return str(array.dtype).rpartition(".")[2], tuple(array.shape)

    def to_numpy(self, array: Any) -> Any:
        import numpy

        return numpy.asarray(array) if hasattr(array, "__array__") else numpy.from_dlpack(array)

    def from_numpy(self, array: Any, like: Any) -> Any:
        if not hasattr(like, "__array_namespace__"):
            return array
        return like.__array_namespace__().asarray(array, device=like.device)

    def adopt(self, array: Any, dtype: str, like: Any) -> Any:
        return like.__array_namespace__().from_dlpack(array) if hasattr(like, "__array_namespace__") else array


class Jax(DLPack):
    prefers_cpu = True
    is_mutable = False

    def __init__(self) -> None:
        self.jax = sys.modules["jax"]

    def is_tracked(self, array: Any) -> bool:
        if isinstance(array, self.jax.core.Tracer):
            message = "JAX can't trace a pipeline, as `jit`, `grad` and `vmap` would"
            raise error("unsupported", message, "call it outside them, or through `jax.pure_callback`")
        return False

    def device(self, array: Any) -> int:
        if len(array.devices()) > 1:
            raise error("unsupported", "an array is on several devices", "gather it with `jax.device_put`")
        return super().device(array)

    def from_numpy(self, array: Any, like: Any) -> Any:
        self.check_width(array.dtype.name)
        return self.jax.device_put(array, *like.devices())

    def adopt(self, array: Any, dtype: str, like: Any) -> Any:
        self.check_width(dtype)
        return self.jax.numpy.from_dlpack(array)

    def check_width(self, dtype: str) -> None:
        if self.jax.dtypes.canonicalize_dtype(dtype).name != dtype:
            hint = 'call `jax.config.update("jax_enable_x64", True)` first'
            raise error("unsupported", f"JAX would narrow this {dtype} array to 32 bits", hint)


class CuPy(DLPack):
    def __init__(self) -> None:
        self.cupy = sys.modules["cupy"]

    def device(self, array: Any) -> int:
        return int(array.device.id)

    def on_device(self, ordinal: int) -> Any:
        cuda = self.cupy.cuda
        return contextlib.nullcontext() if cuda.runtime.getDevice() == ordinal else cuda.Device(ordinal)

    def download(self, array: Any) -> Any:
        return array.get()

    def from_numpy(self, array: Any, like: Any) -> Any:
        with self.on_device(like.device.id):
            return self.cupy.asarray(array)

    def stream(self, ordinal: int) -> int:
        with self.on_device(ordinal):
            return int(self.cupy.cuda.get_current_stream().ptr)

    def export(self, array: Any) -> Any:
        return array.__dlpack__(stream=-1)

    def allocate(self, ordinal: int, dtype: str, shape: tuple[int, ...]) -> tuple[Any, Any]:
        with self.on_device(ordinal):
            array = self.cupy.empty(shape, dtype)
        return array, self.export(array)

    def adopt(self, array: Any, dtype: str, like: Any) -> Any:
        return array


class Torch(Library):
    prefers_cpu = True

    def __init__(self) -> None:
        self.torch = torch = sys.modules["torch"]
        # `Tensor.__dlpack__` and `torch.cuda.current_stream` each take as long as all the rest of a call.
        self.to_dlpack = torch.utils.dlpack.to_dlpack
        self.raw_stream = getattr(torch._C, "_cuda_getCurrentRawStream", None)
        self.forward_ad = torch.autograd.forward_ad
        self.devices: dict[int, Any] = {}

    def device(self, array: Any) -> int:
        if array.is_cuda:
            return array.get_device()  # type: ignore[no-any-return]
        if not array.is_cpu:
            raise error("unsupported", f"a tensor is on `{array.device}`", "move it with `.cpu()` or `.cuda()`")
        return HOST

    def describe(self, array: Any) -> tuple[str, tuple[int, ...]]:
        return str(array.dtype).removeprefix("torch."), tuple(array.shape)

    def to_numpy(self, array: Any) -> Any:
        return array.detach().resolve_neg().numpy()

    def download(self, array: Any) -> Any:
        return self.to_numpy(array.cpu())

    def from_numpy(self, array: Any, like: Any) -> Any:
        return self.torch.from_numpy(array).to(like.device)

    def cast_text(self, name: str, dtype: str) -> str:
        return f"{name}.to(torch.{dtype})"

    def transpose_text(self, name: str, axes: tuple[int, ...]) -> str:
        return f"{name}.permute{axes}"

    def is_tracked(self, array: Any) -> bool:
        return (array.requires_grad and self.torch.is_grad_enabled()) or self.forward_ad._current_level >= 0  # type: ignore[no-any-return]

    def mark_written(self, array: Any) -> None:
        if not array.is_inference():
            self.torch.autograd.graph.increment_version(array)

    def stream(self, ordinal: int) -> int:
        return self.raw_stream(ordinal) if self.raw_stream else self.torch.cuda.current_stream(ordinal).cuda_stream  # type: ignore[no-any-return]

    def export(self, array: Any) -> Any:
        return self.to_dlpack(array.resolve_neg() if array.is_neg() else array)

    def export_to(self, array: Any, stream: int) -> Any:
        with self.torch.cuda.device(array.device):
            return super().export_to(array.detach().resolve_neg(), stream)

    def allocate(self, ordinal: int, dtype: str, shape: tuple[int, ...]) -> tuple[Any, Any]:
        torch = self.torch
        device = self.devices.get(ordinal) or self.devices.setdefault(ordinal, torch.device("cuda", ordinal))
        array = torch.empty(shape, dtype=getattr(torch, dtype), device=device)
        return array, self.to_dlpack(array)


NUMPY, LITERALS = Library(), Literals()
BY_PACKAGE: dict[str, type[Library]] = {"torch": Torch, "cupy": CuPy, "jax": Jax, "jaxlib": Jax}


class ByType(dict[type, Library]):
    def __init__(self) -> None:
        self.made: dict[type[Library], Library] = {}

    def __missing__(self, kind: type) -> Library:
        packages = [str(base.__module__).partition(".")[0] for base in kind.__mro__]
        known = next((BY_PACKAGE[package] for package in packages if package in BY_PACKAGE), None)
        if issubclass(kind, list | tuple | range):
            library: Library = LITERALS
        elif "numpy" in packages or not (known is Jax or hasattr(kind, "__dlpack_device__")):
            library = NUMPY
        else:
            library = self.made.get(known or DLPack) or self.made.setdefault(known or DLPack, (known or DLPack)())
        self[kind] = library
        return library


LIBRARIES = ByType()
