"""Records the cases of the examples that develop a raw frame, deconvolve and make thumbnails."""

import colour
import numpy as np
from record_sample import channels, malvar, resized
from recording import save, uniform
from scipy import ndimage


def develop_raw() -> None:
    raw, lut = uniform(1, 10, 12, low=200, high=2400).round(), uniform(2, 4, 4, 4, 3)
    to_srgb = np.array([[1.7, -0.6, -0.1], [-0.2, 1.5, -0.3], [0, -0.5, 1.5]])
    balanced = (raw - 256) / (4095 - 256) * np.array([2, 1, 1.5])[channels("RGGB", raw.shape)]
    light = np.moveaxis(malvar(balanced.clip(max=1), "RGGB"), 0, -1) @ to_srgb.T * 2**0.5
    photo = colour.algebra.table_interpolation_tetrahedral(colour.cctf_encoding(light.clip(0, 1)), lut)
    save("job_develop_raw", {"raw": raw, "lut": lut.T}, photo=np.moveaxis(photo, -1, 0))


def deconvolve() -> None:
    scene, psf = uniform(3, 2, 10, 12) ** 4, uniform(4, 1, 3, 5) ** 3
    img = ndimage.convolve(scene, psf / psf.sum(), mode="nearest")
    sharp = img.astype("f8")
    for _ in range(12):
        sharp *= ndimage.correlate(img / ndimage.convolve(sharp, psf, mode="nearest"), psf, mode="nearest")
    assert (sharp - scene).std() < 0.75 * (img - scene).std()
    save("job_deconvolve", {"img": img, "psf": psf[0]}, sharp=sharp)


def thumbnail() -> None:
    img, mark = uniform(5, 3, 22, 33).round(1), uniform(6, 4, 6, 12).round(1)
    marked = colour.cctf_encoding(resized(colour.cctf_decoding(img), 24, 16))
    stamp = resized(0.6 * np.array([*mark[:3] * mark[3], mark[3]]), 8, 4)
    marked[:, -5:-1, -9:-1] = stamp[:3] + (1 - stamp[3]) * marked[:, -5:-1, -9:-1]
    save("job_thumbnail", {"img": img, "mark": mark}, marked=marked.clip(0, 1))


if __name__ == "__main__":
    develop_raw()
    deconvolve()
    thumbnail()
