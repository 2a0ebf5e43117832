#!/usr/bin/env python3
"""Writes the .npz of the cases here whose inputs are generated. Python's integers and NumPy give the results."""

import itertools
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

RANDOM = np.random.default_rng(1)
SPECIALS = [math.nan, math.inf, -math.inf, 0.0, 0.5, -2.0]


def save(name: str, inputs: dict[str, Any], **outputs: Any) -> None:
    arrays = {f"0/in/{key}": array for key, array in inputs.items()}
    arrays |= {f"0/out/{key}": array for key, array in outputs.items()}
    np.savez_compressed(Path(__file__).with_name(f"{name}.npz"), **arrays)


def wrapped(value: int, dtype: str) -> int:
    info = np.iinfo(dtype)
    return (value - info.min) % (1 << info.bits) + info.min


def saturated(values: Iterable[float], dtype: str) -> Any:
    info = np.iinfo(dtype)
    return np.array([0 if math.isnan(it) else int(max(info.min, min(it, info.max))) for it in values], dtype)


def euclid(a: int, b: int) -> tuple[int, int]:
    return ((a - a % abs(b)) // b, a % abs(b)) if b else (0, 0)


def operations(name: str, dtype: str, offset: int) -> None:
    def row(a: int, b: int) -> list[int]:
        bits = a % (1 << 64)
        trailing = (bits & -bits).bit_length() - 1 if bits else 64
        through_float = int(saturated([float(np.array(a, dtype).astype("f4"))], dtype)[0])
        arithmetic = [a + b, a - b, a * b, *euclid(a, b), a // 44100, a % 10000000019, min(a, b), max(a, b), abs(a - b)]
        bitwise = [a << (b & 63), a >> (b & 63), a ^ ~b, abs(a), -a, bits.bit_count(), 64 - bits.bit_length(), trailing]
        return [wrapped(it, dtype) for it in [*arithmetic, *bitwise, a < b, a <= b, a == b, through_float, a + offset]]

    ends = [wrapped(it, dtype) for it in [0, 1, -1, 3, 2**31, 2**32 - 1, 2**32, 2**63 - 1, 2**63, 2**24 + 1]]
    lengths = [wrapped(int(RANDOM.integers(-(2**63), 2**63)) >> (shift % 64), dtype) for shift in range(64 * 7 + 3)]
    pairs = [*itertools.product(ends, ends), *zip(lengths, lengths[::-7] * 7, strict=False)]
    a, b = np.array(pairs, dtype).T
    save(name, {"a": a, "b": b}, out=np.array([row(*pair) for pair in pairs], dtype))


def floats() -> None:
    v = np.array([*SPECIALS, -0.9, 255.9, 4e4, -4e4, 2.0**31, 5e9, -5e9, 2.0**63, -(2.0**63), 1e19, 1e20], "f4")
    types = {"u8": "u1", "i16": "i2", "u32": "u4", "i32": "i4", "u64": "u8", "i64": "i8"}
    casts = {f"to_{name}": saturated(v.tolist(), dtype) for name, dtype in types.items()}
    save("casts_of_floats", {"v": v}, to_bool=v != 0, **casts)

    a, b = np.array(list(itertools.product(SPECIALS, SPECIALS)), "f4").T
    tests = [np.isnan(a), np.isinf(a), np.isfinite(a), a != b, a == b, a < b, a >= b]
    clamped, named = [np.fmin(np.fmax(a, 0), 1), np.fmax(np.fmin(a, 1), 0)], np.where(a > 0, np.inf, np.nan)
    values = [np.fmin(a, b), np.fmax(a, b), *clamped, np.tanh(a), a / 0, named, a, np.fmax(a, b)]
    replaces = np.isnan(a) & ~np.isnan(b)
    places = np.array([(b < a) | replaces, (b > a) | replaces], "i4").T
    save("nan_and_infinity", {"a": a, "b": b}, tests=np.array(tests).T, values=np.array(values, "f4").T, places=places)

    ties = [1 + 2**-11, 1 + 3 * 2**-11, 2**-25, 3 * 2**-25, 65519.0, 65520.0, -1e6]
    v = np.array([*SPECIALS, *ties, *(RANDOM.normal(size=243) * 2.0 ** RANDOM.integers(-26, 16, 243))], "f4")
    h = (RANDOM.integers(1, 64, v.size) / 64).astype("f2")
    total = np.resize(h, 5000).astype("f8").sum().astype("f2")
    save("half_rounding", {"v": v, "h": h}, rounded=v.astype("f2").astype("f4"), stored=h, total=total)

    tenths = np.full(100, 0.1, "f4")
    save("float_totals", {"v": tenths}, shares=tenths[:5])
    save("float_totals_in_one_thread", {"v": tenths}, shares=tenths[:5])

    b = RANDOM.integers(1, 4000, 2000)
    a = RANDOM.integers(-(2**24) // b + 2, 2**24 // b - 1) * b + RANDOM.choice([0, 0, 1, -1], b.size)
    out = np.array([a // b, a % b, a * 64 % 1000, b, np.full_like(b, 255)], "i4").T
    save("whole_results", {"a": a.astype("i4"), "b": b.astype("i4")}, out=out)


def integers() -> None:
    v = RANDOM.integers(0, 65536, (30, 41))
    total, squares, rows = int(v.sum()), int((v * v).sum()), v.sum(axis=1)
    count, weight = np.bincount(v.ravel() >> 14), [int(v[v >> 14 == it].sum()) * 30000 for it in range(4)]
    facts = [(v.size * squares - total**2) // v.size**2, total >> 4, total % 65536 >> 4, 1, rows.argmax()]
    facts += [abs(rows[0] - rows[1]), 255, 2**31 - 1, count[2], weight[1] // 7]
    outputs = {"facts": np.array(facts, "i8"), "total": np.uint16(total % 65536), "count": count.astype("u1")}
    save("exact_totals", {"v": v.astype("u2")}, **outputs)
    save("signed_total_too_large", {"v": np.full(3, 2**30, "i4")})
    save("index_past_i32", {"v": np.zeros(3, "u1")})
    save("sizes_past_i32", {"v": np.zeros(2000, "u1")})

    w = RANDOM.integers(-(2**31), 2**31, 50)
    outputs = {"scaled": (w * 1000 // 1001).astype("i4"), "wrapped": (w * 1000).astype("i4") // 1001}
    save("exact_indices", {"v": w.astype("i4")}, steps=np.int32(100), **outputs)

    p = RANDOM.integers(0, 256, w.size)
    narrow = np.clip([p + 50, p - 100, p * 3 // 2, w * 4], 0, 255).astype("u1").T
    save("saturation", {"p": p.astype("u1"), "w": w.astype("i4")}, bytes=narrow, words=saturated(w + w, "i4"))

    v = np.arange(20, dtype="i4")
    save("require_in_an_arm", {"v": v}, out=np.select([v % 2 == 0, v % 4 == 1], [v // 2, 3 * v + 1], -1).astype("i4"))


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        operations("i64_operations", "i8", -5000000000)
        operations("u64_operations", "u8", 2**64 - 1)
        floats()
        integers()
