"""Records the cases of the module `fft`, and the example that merges a burst."""

import numpy as np
from recording import Array, save, uniform
from scipy import ndimage
from skimage.registration import phase_cross_correlation


def parts(z: Array) -> Array:
    return np.stack([z.real, z.imag])


def arithmetic() -> None:
    v = uniform(1, 4, 4, 5, low=-1, high=1)
    a, b = v[0] + 1j * v[1], v[2] + 1j * v[3]
    x, y = np.meshgrid(np.arange(5), np.arange(4))
    polar, frequency = abs(a) + 1j * np.angle(a), np.fft.fftfreq(5)[x] + 1j * np.fft.fftfreq(4)[y]
    results = [a * b, a * 2, a / b, a.conj(), x, polar, v[0] * np.exp(1j * v[1]), frequency]
    save("fft_complex", {"v": v}, out=[parts(z) for z in [*results, np.fft.fftshift(a), np.fft.ifftshift(a)]])


def transforms() -> None:
    v, prime = uniform(2, 2, 4, 6, low=-1, high=1), uniform(3, 2, 101, low=-1, high=1)
    odd, z = uniform(4, 135, high=255).astype("u1"), v[0] + 1j * v[1]
    save(
        "fft_transforms",
        {"v": v, "odd": odd, "prime": prime},
        planes=[parts(np.fft.fft2(z)), parts(np.fft.ifft2(z))],
        of_odd=parts(np.fft.fft(odd)),
        of_prime=parts(np.fft.ifft(prime[0] + 1j * prime[1])),
    )


def convolution() -> None:
    img, kernel = uniform(5, 2, 3, 5), uniform(6, 3, 4, low=-1, high=1)
    save("fft_convolve", {"img": img, "kernel": kernel}, out=ndimage.convolve(img, kernel[None], mode="nearest"))


def merge_burst() -> None:
    scene = ndimage.gaussian_filter(uniform(7, 3, 32, 32), (0, 0.7, 0.7))
    frames = [ndimage.shift(scene, (0, dy, dx))[:, 8:24, 8:24] for dy, dx in [(0, 0), (1.3, -2), (-0.6, 0.7)]]
    burst = (np.round(255 * (np.stack(frames) + uniform(8, 3, 3, 16, 16, high=0.02))) / 255).astype("f4")
    window = np.sin(np.pi * (np.arange(16) + 0.5) / 16)
    grey = burst.mean(1) * np.outer(window, window)
    shifts = np.array([phase_cross_correlation(grey[0], frame, upsample_factor=10)[0] for frame in grey])
    moved = zip(burst, shifts, strict=True)
    aligned = np.stack([ndimage.shift(frame, (0, *shift), order=1, mode="nearest") for frame, shift in moved])
    motion = ndimage.uniform_filter((aligned - burst[0]).mean(1), (1, 3, 3), mode="nearest")
    weight = np.exp(-((motion[:, None] / 0.05) ** 2))
    save("job_merge_burst", {"burst": burst}, merged=(weight * aligned).sum(0) / weight.sum(0), shift=shifts.T[::-1])


if __name__ == "__main__":
    arithmetic()
    transforms()
    convolution()
    merge_burst()
