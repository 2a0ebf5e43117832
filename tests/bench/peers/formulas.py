"""The arithmetic that is spelled alike in both libraries."""

from typing import Any

from .constants import DIRECTIONS, SSIM_WINDOW


def rgb(luma: Any, chroma: Any) -> list[Any]:
    y, u, v = 1.164 * (luma - 16), chroma[..., 0] - 128, chroma[..., 1] - 128
    return [y + 1.793 * v, y - 0.213 * u - 0.533 * v, y + 2.112 * u]


def median_3x3(img: Any, least: Any, most: Any) -> Any:
    def middle(a: Any, b: Any, c: Any) -> Any:
        return most(least(a, b), least(most(a, b), c))

    a, b, c = img[:-2], img[1:-1], img[2:]
    low, mid, high = least(least(a, b), c), middle(a, b, c), most(most(a, b), c)
    return middle(
        most(most(low[:, :-2], low[:, 1:-1]), low[:, 2:]),
        middle(mid[:, :-2], mid[:, 1:-1], mid[:, 2:]),
        least(least(high[:, :-2], high[:, 1:-1]), high[:, 2:]),
    )


def similarity(moments: Any) -> Any:
    """`moments` stacks the frames a and b, their squares and their product."""
    height, width = moments.shape[-2] - 10, moments.shape[-1] - 10
    rows: Any = sum(weight * moments[..., i : i + width] for i, weight in enumerate(SSIM_WINDOW))
    means: Any = sum(weight * rows[..., j : j + height, :] for j, weight in enumerate(SSIM_WINDOW))
    p, q, aa, bb, ab = means
    variances, covariance = aa - p * p + bb - q * q, ab - p * q
    return ((2 * p * q + 1e-4) * (2 * covariance + 9e-4) / ((p * p + q * q + 1e-4) * (variances + 9e-4))).mean((1, 2))


def accelerations(position: Any, mass: Any, rsqrt: Any) -> list[Any]:
    """An axis at a time, so that all pairs fuse into one reduction."""
    apart = [position[None, :, axis] - position[:, None, axis] for axis in range(3)]
    pull = mass * rsqrt(sum(each * each for each in apart) + 0.01) ** 3
    return [(each * pull).sum(1) for each in apart]


def lattice_step(populations: Any, solid: Any, rate: float, roll: Any, where: Any) -> list[Any]:
    arrived = [roll(populations[q], (dy, dx), (0, 1)) for q, (dx, dy, _, _) in enumerate(DIRECTIONS)]
    density = sum(arrived)
    ux, uy = (sum(DIRECTIONS[q][axis] * arrived[q] for q in range(9)) / density for axis in (0, 1))
    planes = []
    for q, (dx, dy, weight, opposite) in enumerate(DIRECTIONS):
        along = dx * ux + dy * uy
        equilibrium = weight * density * (1 + 3 * along + 4.5 * along * along - 1.5 * (ux * ux + uy * uy))
        planes.append(where(solid, arrived[opposite], arrived[q] + rate * (equilibrium - arrived[q])))
    return planes


def corners(cell: Any, beyond: Any, charge: Any, cells: int) -> list[tuple[Any, Any]]:
    """For each corner of the particles' cells, its index in the flattened grid and the charge that it gets."""
    shares = [1 - beyond, beyond]
    return [
        ((cell[:, 1] + j) % cells * cells + (cell[:, 0] + i) % cells, charge * shares[i][:, 0] * shares[j][:, 1])
        for j in (0, 1)
        for i in (0, 1)
    ]
