"""Rotations, and noise that has a memory."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Flags = NDArray[np.bool_]
Random = np.random.Generator
T = TypeVar("T")

TICKS_PER_SECOND = 10


def vector(x: float, y: float, z: float) -> Array:
    return np.array([x, y, z], dtype=np.float64)


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9))


def rotation(yaw: ArrayLike, pitch: ArrayLike, roll: ArrayLike) -> Array:
    """Turns to the right, nods down, and tilts to the right shoulder, in degrees."""

    def about(axis: int, degrees: ArrayLike) -> Array:
        angle = np.radians(np.asarray(degrees, dtype=np.float64))
        first, second = (axis + 1) % 3, (axis + 2) % 3
        matrix = np.zeros((*angle.shape, 3, 3))
        matrix[..., axis, axis] = 1
        matrix[..., first, first] = matrix[..., second, second] = np.cos(angle)
        matrix[..., second, first] = np.sin(angle)
        matrix[..., first, second] = -np.sin(angle)
        return matrix

    return about(1, np.negative(yaw)) @ about(0, pitch) @ about(2, roll)


def turn(rotations: Array, vectors: Array) -> Array:
    return np.asarray((rotations @ vectors[..., None])[..., 0])


def drift(rng: Random, ticks: int, seconds: float, *shape: int) -> Array:
    """Unit normal noise that takes about this long to forget its value."""
    kept = np.exp(-1 / (seconds * TICKS_PER_SECOND))
    noise = rng.standard_normal((ticks, *shape))
    noise[1:] *= np.sqrt(1 - kept**2)
    # Each pass doubles how far back the sum reaches.
    reach = 1
    while reach < ticks:
        noise[reach:] += kept**reach * noise[:-reach]
        reach *= 2
    return noise


def spells(rng: Random, ticks: int, share: float, seconds: float) -> Flags:
    """True for a share of the time, in runs of about this length."""
    starts = rng.random(ticks) < 1 / (seconds * TICKS_PER_SECOND)
    return (rng.random(ticks + 1) < share)[np.cumsum(starts)]


def recent(flags: Flags, seconds: float) -> NDArray[np.int64]:
    """For each tick, how many of the flags in this long before it, itself included, are set."""
    return np.convolve(flags.astype(np.int64), np.ones(round(seconds * TICKS_PER_SECOND), np.int64))[: len(flags)]


def pick(rng: Random, weights: dict[T, float]) -> T:
    shares = np.array(list(weights.values()))
    return list(weights)[rng.choice(len(weights), p=shares / shares.sum())]


def rounded(values: Array, decimals: int = 0) -> Any:
    """Plain lists, short enough to write by the million."""
    return (np.round(values, decimals) if decimals else np.round(values).astype(int)).tolist()
