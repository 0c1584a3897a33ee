"""Triangle meshes, and the few shapes that everything but people is built from."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.maths import Array, unit, vector

Indices = NDArray[np.int32]
Image = NDArray[Any]


class Part(IntEnum):
    """What a pixel shows."""

    OTHER = 0
    BODY = 1
    FACE = 2
    LEFT_HAND = 3
    RIGHT_HAND = 4
    WHEEL = 5
    HELD = 6
    MOUNTED = 7
    PUPIL = 8
    LENS = 9
    PASSENGER = 10
    HAIR = 11


@dataclass(frozen=True)
class Mesh:
    points: Array
    normals: Array
    # For each point: u, v; red, green, blue; how much of the texture shows; gloss; and its `Part`.
    surface: Array
    triangles: Indices

    def placed(self, position: ArrayLike, turned: Array | None = None) -> "Mesh":
        turned = np.eye(3) if turned is None else turned
        return replace(self, points=self.points @ turned.T + np.asarray(position), normals=self.normals @ turned.T)

    def painted(self, colour: ArrayLike, textured: float = 0, gloss: float = 0.1, part: Part = Part.OTHER) -> "Mesh":
        surface = self.surface.copy()
        surface[:, 2:5], surface[:, 5:] = colour, (textured, gloss, part)
        return replace(self, surface=surface)


def normals_of(points: Array, triangles: Indices) -> Array:
    a, b, c = points[triangles.T]
    faces = np.repeat(np.cross(b - a, c - a), 3, axis=0)
    return unit(np.stack([np.bincount(triangles.ravel(), faces[:, axis], len(points)) for axis in range(3)], axis=1))


def join(meshes: list[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(mesh.points) for mesh in meshes])
    return Mesh(
        np.concatenate([mesh.points for mesh in meshes]),
        np.concatenate([mesh.normals for mesh in meshes]),
        np.concatenate([mesh.surface for mesh in meshes]),
        np.concatenate([mesh.triangles + start for mesh, start in zip(meshes, starts, strict=False)]).astype(np.int32),
    )


def sheet(grid: Array) -> Mesh:
    """The surface through a grid of points, `(rows, columns, 3)`."""
    rows, columns, _ = grid.shape
    corner = (np.arange(rows - 1)[:, None] * columns + np.arange(columns - 1)).reshape(-1, 1)
    triangles = (corner + np.array([0, 1, columns, 1, columns + 1, columns])).reshape(-1, 3).astype(np.int32)
    points, surface = grid.reshape(-1, 3), np.zeros((rows * columns, 8))
    # The texture is projected along the shape's thinnest axis.
    flat = points[:, np.sort(np.argsort(np.ptp(points, axis=0))[1:])]
    surface[:, :2] = (flat - flat.min(axis=0)) / (np.ptp(flat, axis=0) + 1e-6)
    return Mesh(points, normals_of(points, triangles), surface, triangles)


def cushion(x: float, y: float, z: float, roundness: float = 0.4) -> Mesh:
    """A box of these sides with rounded edges. At a roundness of 1 it is an ellipsoid."""
    up, around = np.meshgrid(np.linspace(-np.pi / 2, np.pi / 2, 9), np.linspace(0, 2 * np.pi, 17), indexing="ij")
    sphere = np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], axis=-1)
    return sheet(np.sign(sphere) * np.abs(sphere).round(6) ** roundness * vector(x, y, z) / 2)


def turned_on_lathe(profile: ArrayLike, steps: int = 14) -> Mesh:
    """Pairs of radius and z, swept around the z axis."""
    radius, z = np.asarray(profile).T[..., None]
    around = np.linspace(0, 2 * np.pi, steps + 1)
    return sheet(np.stack([radius * np.cos(around), radius * np.sin(around), z + 0 * around], axis=-1))


def ring(radius: float, thickness: float, steps: int = 14) -> Mesh:
    around = np.linspace(0, 2 * np.pi, 8)
    return turned_on_lathe(np.stack([radius + thickness * np.cos(around), thickness * np.sin(around)], axis=1), steps)


def cross(a: Array, b: Array) -> Array:
    """NumPy's takes thirty times as long on single vectors."""
    return np.asarray(a[[1, 2, 0]] * b[[2, 0, 1]] - a[[2, 0, 1]] * b[[1, 2, 0]])


def frame(z: Array, y: Array) -> Array:
    """The rotation that takes the z axis to `z`, and the y axis as near to `y` as it can."""
    z = unit(z)
    x = unit(cross(y, z))
    return np.stack([x, cross(z, x), z], axis=-1)


def beam(start: Array, end: Array, width: float, depth: float) -> Mesh:
    along = end - start
    bar = cushion(width, depth, 1.05 * float(np.linalg.norm(along)))
    return bar.placed((start + end) / 2, frame(along, vector(0.01, 1, 0.3)))
