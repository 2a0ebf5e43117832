"""Records the case of the module `noise`, from the manual's definition of `random`."""

import itertools
from typing import Any

import numpy as np
from recording import Array, save, uniform
from scipy import ndimage

SEED = 7


def mix(v: Array) -> Array:
    v = (v ^ v >> 16) * np.uint32(0x7FEB352D)
    v = (v ^ v >> 15) * np.uint32(0x846CA68B)
    return np.asarray(v ^ v >> 16)


def random(*keys: Any) -> Array:
    words = [
        mix((key.astype("i8") + n * 0x9E3779B9).astype("u4")) for n, key in enumerate(np.broadcast_arrays(*keys), 1)
    ]
    return np.asarray((mix(np.sum(words, 0, "u4")) >> 8) / 2**24)


def ease(t: Array) -> Array:
    return np.asarray(6 * t**5 - 15 * t**4 + 10 * t**3)


def value(at: Array, seed: int) -> Array:
    lattice = 2 * random(*np.indices([41] * len(at)) - 20, seed) - 1
    return np.asarray(ndimage.map_coordinates(lattice, np.floor(at) + ease(at % 1) + 20, order=1))


def gradient(at: Array) -> Array:
    total = np.zeros(at.shape[1])
    for step in itertools.product([[0], [1]], repeat=len(at)):
        corner = np.floor(at) + step
        angle = np.pi * (2 * random(*corner, SEED) - 1)
        slope = np.array([np.cos(angle), np.sin(angle)])
        if len(at) == 3:
            up = 2 * random(*corner, SEED, 1) - 1
            slope = np.array([*slope * np.sqrt(1 - up**2), up])
        total += ease(1 - abs(at - corner)).prod(0) * (slope * (at - corner)).sum(0)
    return np.asarray(total * 2 / np.sqrt(len(at)))


def normal(x: Array) -> Array:
    radius = np.sqrt(-2 * np.log(1 - random(x, 2, SEED)))
    return np.asarray(radius * np.cos(np.pi * (2 * random(x, 2, SEED, 1) - 1)))


if __name__ == "__main__":
    many = normal(np.arange(100_000))
    assert abs(many.mean()) < 0.01 and abs(many.std() - 1) < 0.01
    at = uniform(1, 3, 60, low=-4, high=4)
    flat = at[:2]
    fbm = np.average([value(flat * 2**k, SEED * 32 + k) for k in range(3)], 0, [4, 2, 1])
    values = [value(flat, SEED), value(at, SEED), gradient(flat), gradient(at), fbm, normal(np.arange(60)) / 3]
    save("noise", {"at": at}, values=values)
