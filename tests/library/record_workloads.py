"""Records the cases in tests/workloads/standard."""

from typing import Any

import numpy as np
from PIL import Image
from recording import save, uniform
from scipy import ndimage


def workload(name: str, inputs: dict[str, Any], **outputs: Any) -> None:
    save(f"../workloads/standard/{name}", inputs, **outputs)


if __name__ == "__main__":
    img = smooth = uniform(1, 13, 19)
    for _ in range(7):
        smooth = (ndimage.laplace(smooth, mode="nearest") + 4 * smooth + img) / 5
    for name in ["relax", "relax_unrolled"]:
        workload(name, {"img": img}, smooth=smooth)
    grey = (255 * img).astype("u1")
    for size in [3, 5]:
        workload(f"median{size}", {"img": grey}, middle=ndimage.median_filter(grey, size, mode="nearest"))
    workload("gaussian_blur", {"img": img}, soft=ndimage.gaussian_filter(img, 3, mode="nearest"))
    workload("components", {"mask": img > 0.5}, labels=ndimage.label(img > 0.5)[0])
    photo = uniform(2, 3, 16, 24)
    small = [Image.fromarray(plane).resize((9, 6), Image.Resampling.BICUBIC) for plane in photo]
    workload("downscale", {"img": photo}, small=small)
    parts = uniform(3, 8, 16, 2, low=-1, high=1)
    spectrum = np.fft.fft2(parts[..., 0] + 1j * parts[..., 1])
    workload("fourier", {"parts": parts}, spectrum=np.stack([spectrum.real, spectrum.imag], -1))
