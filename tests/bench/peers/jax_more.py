"""The pipelines of tests/workloads/more in JAX."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from . import constants, formulas
from .constants import FRAME, HOP
from .jax_workloads import scatter_add


def product(a: Any, b: Any) -> Any:
    """In plain f32, which is not the default."""
    return jnp.matmul(a, b, precision="highest")


def window(img: Any, start: Any, combine: Any, rows: int, columns: int) -> Any:
    across = lax.reduce_window(img, start, combine, (1, columns), (1, 1), "VALID")
    return lax.reduce_window(across, start, combine, (rows, 1), (1, 1), "VALID")


def block_dct(img: Any, coarseness: float) -> Any:
    (height, width), step = img.shape, np.ravel(constants.JPEG_STEPS) * coarseness
    whole = jnp.pad(img, [(0, -height % 8), (0, -width % 8)], "edge").astype("float32") - 128
    blocks = whole.reshape(len(whole) // 8, 8, -1, 8).swapaxes(1, 2)
    both = np.kron(constants.DCT_BASIS, constants.DCT_BASIS)
    kept = jnp.round(product(blocks.reshape(-1, 64), both.T) / step) * step
    decoded = product(kept, both).reshape(blocks.shape).swapaxes(1, 2).reshape(whole.shape)
    return (decoded[:height, :width] + 128.5).clip(0, 255).astype("uint8")


def causal_attention(q: Any, k: Any, v: Any) -> Any:
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


def conv_f16(features: Any, filters: Any, bias: Any) -> Any:
    layouts = ("NHWC", "OHWI", "NHWC")
    return jax.nn.relu(lax.conv_general_dilated(features, filters, (1, 1), "SAME", dimension_numbers=layouts) + bias)


def cross_entropy(logits: Any, labels: Any) -> Any:
    count, words = logits.shape
    answer, log_total = labels[:, None] % words, jax.nn.logsumexp(logits, 1, keepdims=True)
    loss = (log_total - jnp.take_along_axis(logits, answer, 1)).mean()
    return loss, (jnp.exp(logits - log_total) - (jnp.arange(words) == answer)) / count


def decimate(samples: Any, taps: Any, factor: int) -> Any:
    return lax.conv(samples[:, None] / 32768, taps[None, None, ::-1], (factor,), "VALID", precision="highest")[:, 0]


def deposit(position: Any, charge: Any, cells: int) -> Any:
    at, density = position * cells, jnp.zeros(cells * cells)
    for index, share in formulas.corners(jnp.floor(at).astype("int32"), at - jnp.floor(at), charge, cells):
        density = density.at[index].add(share)
    return density.reshape(cells, cells)


def edit_distance(reads: Any, candidates: Any) -> Any:
    def next_costs(costs: Any, letter: Any) -> Any:
        """The insertions along a row are a running minimum."""
        best = jnp.minimum(costs[:, 1:] + 1, costs[:, :-1] + (reads != letter[:, None]))
        return lax.cummin(jnp.hstack([costs[:, :1] + 1, best]) - place, 1) + place, None

    place = jnp.arange(reads.shape[1] + 1)
    return lax.scan(next_costs, jnp.tile(place, (len(reads), 1)), candidates.T)[0][:, -1]


def group_by(shop: Any, amount: Any, shops: int, least: float) -> Any:
    key, is_counted = shop.clip(0, shops - 1), amount > least
    counted = jnp.where(is_counted, amount, 0)
    count = scatter_add(shops, key, is_counted.astype("int32"))
    return count, scatter_add(shops, key, counted) / jnp.maximum(count, 1), jnp.zeros(shops).at[key].max(counted)


def group_norm(features: Any, gain: Any, bias: Any, groups: int) -> Any:
    normal = jax.nn.standardize(features.reshape(len(features), groups, -1), epsilon=1e-5).reshape(features.shape)
    active = jax.nn.silu(normal * gain[:, None, None] + bias[:, None, None])
    return lax.reduce_window(active, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")


def lattice(populations: Any, solid: Any, rate: float) -> Any:
    return jnp.stack(formulas.lattice_step(populations, solid, rate, jnp.roll, jnp.where))


def mlp_f16(tokens: Any, up: Any, up_bias: Any, down: Any, down_bias: Any) -> Any:
    return tokens + (jax.nn.gelu(tokens @ up.T + up_bias) @ down.T + down_bias)


def nbody(position: Any, velocity: Any, mass: Any, dt: float) -> Any:
    velocity = velocity + dt * jnp.stack(formulas.accelerations(position, mass, lax.rsqrt), 1)
    return position + dt * velocity, velocity


def power_iteration(columns: Any, entries: Any, vector: Any) -> Any:
    image = (entries * vector[columns % len(vector)]).sum(1)
    return image / jnp.linalg.norm(image)


def sort_rows(values: Any) -> Any:
    return jnp.sort(values, stable=False)


def spectrogram(sound: Any, bands: Any) -> Any:
    starts = jnp.arange((sound.shape[1] - FRAME) // HOP + 1) * HOP
    spectra = jnp.fft.rfft(sound[:, starts[:, None] + jnp.arange(FRAME)] * jnp.array(constants.HANN))
    return jnp.log(jnp.maximum(product(spectra.real**2 + spectra.imag**2, bands.T), 1e-10))


def ssim(original: Any, copy: Any) -> Any:
    a, b = original / 255, copy / 255
    return formulas.similarity(jnp.stack([a, b, a * a, b * b, a * b]))


def standardize(records: Any) -> Any:
    return ((records - records.mean(0)) / records.std(0, ddof=1)).T


def template_match(img: Any, patch: Any) -> Any:
    centred = patch - patch.mean()
    overlap = jnp.fft.irfft2(jnp.fft.rfft2(img) * jnp.fft.rfft2(centred, img.shape).conj(), img.shape)
    total, squares = (window(each, 0.0, lax.add, *patch.shape) for each in (img, img * img))
    energies = (squares - total * total / patch.size) * (centred * centred).sum()
    height, width = total.shape
    score = overlap[:height, :width] * lax.rsqrt(jnp.maximum(energies, 1e-12))
    peak = score.argmax()
    return score, jnp.stack([peak % width, peak // width])


def top_hat(img: Any, radius: int) -> Any:
    side, margin = 2 * radius + 1, 2 * radius
    median = formulas.median_3x3(jnp.pad(img, margin + 1, "edge"), jnp.minimum, jnp.maximum)
    opened = window(window(median, np.uint8(255), lax.min, side, side), np.uint8(0), lax.max, side, side)
    return median[margin:-margin, margin:-margin] - opened


def video_frame(luma: Any, chroma: Any, side: int) -> Any:
    frames, height, width = luma.shape
    full = chroma.repeat(2, 1).repeat(2, 2)[:, :height, :width]
    rgb = jnp.stack(formulas.rgb(luma.astype("float32"), full.astype("float32")), 1).clip(0, 255) / 255
    resized = jax.image.resize(rgb, (frames, 3, side, side), "linear", antialias=False)
    means, deviations = (
        jnp.array(each)[:, None, None] for each in (constants.CHANNEL_MEANS, constants.CHANNEL_DEVIATIONS)
    )
    return (resized - means) / deviations
