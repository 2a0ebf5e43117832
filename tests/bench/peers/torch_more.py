"""The pipelines of tests/workloads/more in PyTorch."""

from typing import Any

import torch
import torch.nn.functional as functional

from . import constants, formulas
from .constants import FRAME, HOP
from .torch_library import DEVICE, compiled
from .torch_workloads import indices, repeat_edge, scatter_add

MEANS = torch.tensor(constants.CHANNEL_MEANS, device=DEVICE)[:, None, None]
DEVIATIONS = torch.tensor(constants.CHANNEL_DEVIATIONS, device=DEVICE)[:, None, None]
STEPS, BASIS = torch.tensor(constants.JPEG_STEPS, device=DEVICE), torch.tensor(constants.DCT_BASIS, device=DEVICE)
HANN = torch.tensor(constants.HANN, device=DEVICE)


@compiled
def block_dct(img: Any, coarseness: float) -> Any:
    (height, width), step = img.shape, STEPS * coarseness
    whole = functional.pad(img[None].float(), (0, -width % 8, 0, -height % 8), "replicate")[0] - 128
    blocks = whole.unflatten(0, (-1, 8)).unflatten(2, (-1, 8)).transpose(1, 2)
    # One product with a 64x64 matrix suits cuBLAS far better than two with 8x8.
    both = torch.kron(BASIS, BASIS)
    kept = (blocks.flatten(2) @ both.T / step.flatten()).round() * step.flatten()
    decoded = (kept @ both).unflatten(2, (8, 8)).transpose(1, 2).reshape(whole.shape)
    return (decoded[:height, :width] + 128.5).clamp(0, 255).byte()


@compiled
def causal_attention(q: Any, k: Any, v: Any) -> Any:
    heads_first = (each.transpose(1, 2) for each in (q, k, v))
    return functional.scaled_dot_product_attention(*heads_first, is_causal=True).transpose(1, 2)


@compiled
def conv_f16(features: Any, filters: Any, bias: Any) -> Any:
    convolved = functional.conv2d(features.permute(0, 3, 1, 2), filters.permute(0, 3, 1, 2), bias, padding=1)
    return convolved.relu().permute(0, 2, 3, 1)


@compiled
def cross_entropy(logits: Any, labels: Any) -> Any:
    count, words = logits.shape
    answer, log_odds = labels[:, None] % words, logits.log_softmax(1)
    return -log_odds.gather(1, answer.long()).mean(), (log_odds.exp() - (indices(words) == answer).float()) / count


@compiled
def decimate(samples: Any, taps: Any, factor: int) -> Any:
    channels = len(samples)
    return functional.conv1d(samples / 32768, taps.flip(0).expand(channels, 1, -1), stride=factor, groups=channels)


@compiled
def deposit(position: Any, charge: Any, cells: int) -> Any:
    at, density = position * cells, charge.new_zeros(cells * cells)
    for index, share in formulas.corners(at.floor().int(), at - at.floor(), charge, cells):
        density.index_add_(0, index, share)
    return density.reshape(cells, cells)


@compiled
def next_costs(costs: Any, reads: Any, letter: Any) -> Any:
    """The insertions along a row are a running minimum."""
    best = torch.minimum(costs[:, 1:] + 1, costs[:, :-1] + (reads != letter[:, None]))
    place = indices(costs.shape[1])
    return (torch.cat([costs[:, :1] + 1, best], 1) - place).cummin(1).values + place


def edit_distance(reads: Any, candidates: Any) -> Any:
    costs = indices(reads.shape[1] + 1).repeat(len(reads), 1)
    for letter in candidates.T:
        costs = next_costs(costs, reads, letter)
    return costs[:, -1]


@compiled
def group_by(shop: Any, amount: Any, shops: int, least: float) -> Any:
    key, is_counted = shop.clamp(0, shops - 1), amount > least
    counted = torch.where(is_counted, amount, 0)
    count = scatter_add(shops, key, is_counted.int())
    largest = amount.new_zeros(shops).scatter_reduce(0, key.long(), counted, "amax")
    return count, scatter_add(shops, key, counted) / count.clamp(min=1), largest


@compiled
def group_norm(features: Any, gain: Any, bias: Any, groups: int) -> Any:
    return functional.max_pool2d(functional.silu(functional.group_norm(features, groups, gain, bias)), 2)


@compiled
def lattice(populations: Any, solid: Any, rate: float) -> Any:
    return torch.stack(formulas.lattice_step(populations, solid, rate, torch.roll, torch.where))


@compiled
def mlp_f16(tokens: Any, up: Any, up_bias: Any, down: Any, down_bias: Any) -> Any:
    hidden = functional.gelu(functional.linear(tokens, up, up_bias), approximate="tanh")
    return tokens + functional.linear(hidden, down, down_bias)


@compiled
def nbody(position: Any, velocity: Any, mass: Any, dt: float) -> Any:
    velocity = velocity + dt * torch.stack(formulas.accelerations(position, mass, torch.rsqrt), 1)
    return position + dt * velocity, velocity


@compiled
def power_iteration(columns: Any, entries: Any, vector: Any) -> Any:
    image = (entries * vector[columns % len(vector)]).sum(1)
    return image / torch.linalg.vector_norm(image)


@compiled
def sort_rows(values: Any) -> Any:
    return values.sort(1).values


@compiled
def spectrogram(sound: Any, bands: Any) -> Any:
    power = torch.view_as_real(torch.fft.rfft(sound.unfold(1, FRAME, HOP) * HANN)).square().sum(3)
    return (power @ bands.T).clamp(min=1e-10).log()


@compiled
def ssim(original: Any, copy: Any) -> Any:
    a, b = original / 255, copy / 255
    return formulas.similarity(torch.stack([a, b, a * a, b * b, a * b]))


@compiled
def standardize(records: Any) -> Any:
    return ((records - records.mean(0)) / records.std(0)).T.contiguous()


@compiled
def template_match(img: Any, patch: Any) -> Any:
    rows, columns = patch.shape
    centred = patch - patch.mean()
    overlap = torch.fft.irfft2(torch.fft.rfft2(img) * torch.fft.rfft2(centred, img.shape).conj(), img.shape)
    across = functional.avg_pool2d(torch.stack([img, img * img]), (1, columns), 1)
    mean, mean_square = functional.avg_pool2d(across, (rows, 1), 1)
    energies = (mean_square - mean * mean) * rows * columns * centred.square().sum()
    height, width = mean.shape
    score = overlap[:height, :width] * energies.clamp(min=1e-12).rsqrt()
    peak = score.argmax().int()
    return score, torch.stack([peak % width, peak // width])


@compiled
def top_hat(img: Any, radius: int) -> Any:
    def dilated(f: Any) -> Any:
        return functional.max_pool2d(functional.max_pool2d(f[None], (1, side), 1), (side, 1), 1)[0]

    side, margin = 2 * radius + 1, 2 * radius
    # Pooling takes no integers.
    median = formulas.median_3x3(repeat_edge(img.half(), margin + 1), torch.minimum, torch.maximum)
    return (median[margin:-margin, margin:-margin] - dilated(-dilated(-median))).byte()


@compiled
def video_frame(luma: Any, chroma: Any, side: int) -> Any:
    _, height, width = luma.shape
    full = chroma.repeat_interleave(2, 1).repeat_interleave(2, 2)[:, :height, :width]
    rgb = torch.stack(formulas.rgb(luma.float(), full.float()), 1).clamp(0, 255) / 255
    return (functional.interpolate(rgb, (side, side), mode="bilinear") - MEANS) / DEVIATIONS
