"""MakeHuman's base mesh, shapes, skeleton, clothes and hair, all of them CC0. Lengths are in decimetres."""

import gzip
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy import sparse

from places import SOURCES, scenes
from simulator.maths import Array, Random

from .meshes import Image, Indices

DATA = SOURCES / "anny/data/mpfb2"
ITEMS = SOURCES / "assets/base"
TEXTURES = SOURCES / "textures/public/data"
POINTS = 19158


@dataclass(frozen=True)
class Topology:
    """A point on a seam of the texture has several corners."""

    point_of_corner: Indices
    uv: Array
    triangles: Indices


@cache
def read_obj(path: Path, group: str | None = None) -> tuple[Array, Topology]:
    points, uvs, triangles, current = [], [], [], None
    corners: dict[tuple[int, ...], int] = {}
    for kind, *values in filter(None, map(str.split, path.read_text().splitlines())):
        if kind == "v":
            points.append(values)
        elif kind == "vt":
            uvs.append(values[:2])
        elif kind == "g":
            current = values[0]
        elif kind == "f" and group in (None, current):
            face = [corners.setdefault(tuple(map(int, value.split("/")[:2])), len(corners)) for value in values]
            triangles += [(face[0], *face[index : index + 2]) for index in range(1, len(face) - 1)]
    point, uv = (np.array(list(corners), np.int32) - 1).T
    return np.array(points, float), Topology(point, np.array(uvs, float)[uv], np.array(triangles, np.int32))


def base() -> tuple[Array, Topology]:
    return read_obj(DATA / "3dobjs/base.obj", "body")


@cache
def shape(name: str) -> Array:
    """How far each point of the base mesh moves for one trait."""
    offsets = np.zeros((POINTS, 3))
    rows = np.array(gzip.decompress((DATA / f"targets/{name}.target.gz").read_bytes()).split(), float).reshape(-1, 4)
    offsets[rows[:, 0].astype(int)] = rows[:, 1:]
    return offsets


@cache
def group(name: str) -> Indices:
    spans = json.loads((DATA / "mesh_metadata/basemesh_vertex_groups.json").read_text())[name]
    return np.concatenate([np.arange(first, last + 1, dtype=np.int32) for first, last in spans])


@cache
def bones() -> dict[str, tuple[str, Indices]]:
    """Each bone's parent, and the points whose middle is its joint. Parents come first."""
    rig = json.loads((DATA / "rigs/standard/rig.game_engine.json").read_text())

    def depth(name: str) -> int:
        return 1 + depth(rig[name]["parent"]) if name else 0

    def joint(head: dict[str, Any]) -> Indices:
        return group(head["cube_name"]) if "cube_name" in head else group("joint-pelvis")

    return {name: (rig[name]["parent"], joint(rig[name]["head"])) for name in sorted(rig, key=depth)}


@cache
def skin_weights() -> Array:
    """How much each point follows each bone."""
    lists = json.loads((DATA / "rigs/standard/weights.game_engine.json").read_text())["weights"]
    weights = np.zeros((POINTS, len(bones())))
    for column, name in enumerate(bones()):
        for point, weight in lists.get(name, []):
            weights[point, column] = weight
    return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9))


@dataclass(frozen=True)
class Item:
    """Something worn. Each of its points is a mix of the body's, and a step from there."""

    mix: Any
    steps: Array
    topology: Topology
    texture: Image
    covers: Indices


@cache
def item(kind: str, name: str) -> Item:
    """Only items that are in the CC0 collection can be loaded, though their textures come from an older one."""
    text, _, hidden = (ITEMS / kind / name / f"{name}.mhclo").read_text().partition("delete_verts")
    lines = [line.split() for line in text.splitlines() if line.strip()[:1].isdigit()]
    rows = np.array([line if len(line) == 9 else [*line * 3, 1, 0, 0, 0, 0, 0] for line in lines], float)
    mix = sparse.csr_array(
        (rows[:, 3:6].ravel(), (np.repeat(np.arange(len(rows)), 3), rows[:, :3].astype(int).ravel())),
        (len(rows), POINTS),
    )
    spans = [[int(end) for end in span.split("-")] for span in hidden.replace(" - ", "-").split()]
    covers = np.array([point for span in spans for point in range(span[0], span[-1] + 1)], np.int32)
    folder = next(folder for folder in (TEXTURES / "proxies" / kind).iterdir() if folder.name.lower() == name)
    texture = min(folder.glob("textures/*.png"), key=lambda path: "diffuse" not in path.name)
    return Item(mix, rows[:, 6:], read_obj(ITEMS / kind / name / f"{name}.obj")[1], read_texture(texture), covers)


def names(kind: str) -> list[str]:
    return sorted(path.stem for path in (ITEMS / kind).glob("*/*.mhclo"))


@cache
def read_texture(path: Path) -> Image:
    return np.array(cv2.cvtColor(cv2.imread(str(path), cv2.IMREAD_UNCHANGED), cv2.COLOR_BGRA2RGBA)[::-1])


def skin(age: str, ancestry: str, sex: str) -> Image:
    return read_texture(min((TEXTURES / f"skins/{age}_{ancestry}_{sex}/textures").glob("*diffuse*.png")))


@cache
def photographs() -> list[Image]:
    small = (cv2.imread(str(path), cv2.IMREAD_REDUCED_COLOR_2) for path in scenes())
    return [cv2.cvtColor(photograph, cv2.COLOR_BGR2RGBA) for photograph in small]


def pattern(rng: Random, side: int = 256) -> Image:
    """A piece of a real photograph."""
    photograph = photographs()[rng.integers(len(photographs()))]
    size = int(rng.uniform(60, 300))
    top, left = (rng.integers(length - size + 1) for length in photograph.shape[:2])
    return np.asarray(cv2.resize(photograph[top : top + size, left : left + size], (side, side)))
