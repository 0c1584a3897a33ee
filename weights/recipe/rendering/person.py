"""A clothed person at rest: their shape, skin, hair and eyes."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from scipy import sparse

from simulator.maths import Array, Random, pick, vector

from . import assets
from .meshes import Image, Indices, Mesh, Part, beam, cushion, join, normals_of, ring, turned_on_lathe

ANCESTRIES = ("african", "asian", "caucasian")
# Points of the base mesh.
NOSE, LEFT_EAR, RIGHT_EAR = 297, 12114, 5515
EXPRESSIONS = ("mouth-open", "mouth-corner-puller", "mouth-pursing")


@dataclass(frozen=True)
class Layer:
    """A mesh that follows the bones."""

    mesh: Mesh
    texture: Image
    weights: Any
    # How far each point moves as the eyes shut.
    blink: Array


@dataclass(frozen=True)
class Person:
    points: Array
    layers: list[Layer]
    # Eyeballs and glasses, which are rigid.
    eyes: list[tuple[Array, Mesh]]
    glasses: Mesh | None
    sunglasses: bool
    tone: str

    def joint(self, name: str) -> Array:
        return np.asarray(self.points[assets.group(f"joint-{name}")].mean(axis=0))

    @property
    def head_centre(self) -> Array:
        return np.asarray(self.points[[LEFT_EAR, RIGHT_EAR]].mean(axis=0))

    @property
    def face(self) -> Indices:
        """The points from the chin to the hairline, in front of the ears."""
        _, y, z = self.points[assets.group("body")].T
        eye, chin = self.joint("l-eye")[1], self.joint("jaw")[1]
        return np.flatnonzero((z > self.head_centre[2] + 0.025) & (y > chin - 0.012) & (y < eye + 0.06)).astype(
            np.int32
        )


def colour(rng: Random, dark: float = 0.4) -> Array:
    """Mostly muted, as clothes and cars are. `dark` is the chance of nearly black."""
    level = rng.uniform(0.03, 0.16) if rng.random() < dark else rng.uniform(0.15, 1)
    return np.asarray(level * (1 - rng.beta(0.6, 1.5) * rng.random(3)))


def fabric(rng: Random, original: Image) -> Image:
    """The original's folds and seams in plain, checked or patterned cloth."""
    kind = pick(rng, {"original": 1, "plain": 4, "checked": 1, "patterned": 1.5})
    if kind == "original":
        return original
    side = len(original)
    grey = cv2.cvtColor(original, cv2.COLOR_RGBA2GRAY).astype(np.float32) + 12
    folds = (grey / cv2.blur(grey, (31, 31)))[..., None]
    cloth = colour(rng)[None, None] * np.ones((side, 1, 1))
    if kind == "checked":
        stripes = np.sin(np.arange(side) * rng.uniform(0.25, 1.2)) > 0
        cloth = cloth + (colour(rng, 0.2) - cloth) * (stripes[:, None, None] + rng.integers(2) * stripes[:, None]) / 2
    elif kind == "patterned":
        cloth = assets.pattern(rng, side)[..., :3] / 255 * rng.uniform(0.3, 1)
    # Often some of the garment keeps its own cloth.
    made = original.copy()
    rows = slice(side // 2 - 40 if rng.random() < 0.7 else 0, side)
    made[rows, :, :3] = np.clip(255 * folds * cloth, 0, 255)[rows]
    return made


def dyed(rng: Random, hair: Image) -> Image:
    grey = cv2.cvtColor(hair, cv2.COLOR_RGBA2GRAY).astype(np.float32) + 8
    dye = pick(rng, {(25, 22, 22): 4, (70, 48, 32): 3, (190, 155, 105): 1.6, (135, 70, 35): 0.6, (170, 168, 165): 1})
    strands = grey / grey[hair[..., 3] > 128].mean()
    return np.dstack([np.clip(strands[..., None] * dye, 0, 255).astype(np.uint8), hair[..., 3]])


def eyeball(rng: Random, radius: float) -> Mesh:
    pupil, iris = rng.uniform(8, 14), rng.uniform(24, 29)
    angles = np.radians([0, pupil, pupil + 1, iris, iris + 2, 55, 90])
    mesh = turned_on_lathe(radius * np.stack([np.sin(angles), np.cos(angles)], axis=1), 10).painted(0, 0, 0.6)
    tint = pick(rng, {(0.14, 0.08, 0.05): 5, (0.3, 0.2, 0.1): 2, (0.3, 0.4, 0.48): 2})
    white = rng.uniform(0.45, 0.8) * vector(1, 0.93, 0.9)
    mesh.surface[:, 2:5] = np.repeat([(0.02,) * 3] * 2 + [tint] * 2 + [tuple(white)] * 3, 11, axis=0)
    mesh.surface[:, 7] = np.repeat([Part.PUPIL] * 2 + [Part.FACE] * 5, 11)
    return mesh


def spectacles(rng: Random, points: Array, eye: Array, dark: bool) -> Mesh:
    squash, size, parts = np.diag([1, rng.uniform(0.6, 0.95), 1]), rng.uniform(0.023, 0.029), []
    paint, wire = colour(rng, 0.7), rng.uniform(0.001, 0.003)
    for side, ear in ((1, LEFT_EAR), (-1, RIGHT_EAR)):
        centre = eye * vector(side, 1, 1) + vector(0.002 * side, -0.002, 0.03)
        temple = beam(centre + vector(side * size, 0.005, 0), points[ear] + vector(0, 0.02, 0), 0.003, 2 * wire)
        parts += [ring(size, wire).placed(centre, squash).painted(paint, 0, 0.5, Part.LENS), temple.painted(paint)]
        if dark:
            lens = cushion(2 * size, 2 * size, 0.004, 0.9).placed(centre, squash)
            parts.append(lens.painted(rng.uniform(0.01, 0.1), 0, 0.8, Part.LENS))
    return join(parts)


def random_person(rng: Random, torso: float) -> Person:
    """An adult whose hips and shoulders are `torso` metres apart."""
    ancestry, sex, age = str(rng.choice(ANCESTRIES)), str(rng.choice(["female", "male"])), rng.beta(1, 1.8)
    points = assets.base()[0].copy()
    for stage, share in (("young", 1 - age), ("old", age)):
        for each, mix in zip(
            ANCESTRIES, 0.6 * (np.array(ANCESTRIES) == ancestry) + 0.4 * rng.dirichlet([1] * 3), strict=True
        ):
            points += share * mix * assets.shape(f"macrodetails/{each}-{sex}-{stage}")
        build = f"{rng.choice(['min', 'average', 'max'])}muscle-{rng.choice(['min', 'max', 'max'])}weight"
        points += share * rng.random() * assets.shape(f"macrodetails/universal-{sex}-{stage}-{build}")
    units = f"expression/units/{ancestry}"
    points += rng.beta(0.5, 2) * assets.shape(f"{units}/{rng.choice(EXPRESSIONS)}")
    blink = assets.shape(f"{units}/eye-left-closure") + assets.shape(f"{units}/eye-right-closure")

    def middle(joint: str) -> Array:
        return np.asarray(points[assets.group(f"joint-l-{joint}")].mean(axis=0) * vector(0, 1, 1))

    scale = 0.95 * torso / float(np.linalg.norm(middle("shoulder") - middle("upper-leg")))
    points, blink = (points - middle("upper-leg")) * scale, blink * scale

    def layer(mix: Any, steps: Array | float, topology: assets.Topology, texture: Image, gloss: float) -> Layer:
        fitted, corners = mix @ points + steps * scale, topology.point_of_corner
        surface = np.hstack([topology.uv, np.tile([1, 1, 1, 1, gloss, Part.BODY], (len(corners), 1))])
        mesh = Mesh(
            fitted[corners], normals_of(fitted, corners[topology.triangles])[corners], surface, topology.triangles
        )
        return Layer(mesh, texture, sparse.csr_array((mix @ assets.skin_weights())[corners]), (mix @ blink)[corners])

    def wear(kind: str, name: str, texture: Image | None = None) -> Layer:
        worn = assets.item(kind, name)
        return layer(worn.mix, worn.steps, worn.topology, worn.texture if texture is None else texture, 0.03)

    suits = [name for name in assets.names("clothes") if "suit" in name and (sex == "female" or name[0] == "m")]
    suit = str(rng.choice([name for name in suits if name != "female_elegantsuit01"]))
    topology = assets.base()[1]
    bare = ~np.isin(topology.point_of_corner, assets.item("clothes", suit).covers)
    topology = replace(topology, triangles=topology.triangles[bare[topology.triangles].any(axis=1)])
    skin = assets.skin(("young", "middleage", "old")[min(int(3 * age), 2)], ancestry, sex)
    body = layer(sparse.eye_array(assets.POINTS, format="csr"), 0, topology, skin, rng.uniform(0.05, 0.3))
    shade = rng.uniform(0.6, 1.15)
    body.mesh.surface[:, 2:5] = shade * rng.uniform(0.93, 1.05, 3)

    layers = [body, wear("clothes", suit, fabric(rng, assets.item("clothes", suit).texture))]
    layers += [wear(kind, str(rng.choice(assets.names(kind)))) for kind in ("eyebrows", "eyelashes")]
    if rng.random() < (0.85 if sex == "male" else 1):
        styles = [name for name in assets.names("hair") if ("short" in name) == (sex == "male") or rng.random() < 0.1]
        style = str(rng.choice(styles))
        layers.append(wear("hair", style, dyed(rng, assets.item("hair", style).texture)))
        layers[-1].mesh.surface[:, 7] = Part.HAIR

    balls = [points[assets.group(f"helper-{side}-eye")] for side in "lr"]
    ball = eyeball(rng, 0.48 * float(np.ptp(balls[0][:, 0])))
    eyes, lenses = [(each.mean(axis=0), ball) for each in balls], pick(rng, {"none": 7, "clear": 2, "dark": 1})
    glasses = None if lenses == "none" else spectacles(rng, points, eyes[0][0], lenses == "dark")
    lightness = shade * skin[..., :3].mean()
    tone = "dark" if lightness < 110 else "medium" if lightness < 160 else "light"
    person = Person(points, layers, eyes, glasses, lenses == "dark", tone)
    mark_skin(rng, person, topology.point_of_corner, bearded=sex == "male" and rng.random() < 0.4)
    return person


def mark_skin(rng: Random, person: Person, corners: Indices, bearded: bool) -> None:
    """Says which points are the face and the hands, and paints a beard."""
    surface, face = person.layers[0].mesh.surface, np.isin(corners, person.face)
    surface[face, 7] = Part.FACE
    for side, part in (("_l", Part.LEFT_HAND), ("_r", Part.RIGHT_HAND)):
        own = [name.endswith(side) and (name[:-2] == "hand" or name[-4] == "0") for name in assets.bones()]
        surface[assets.skin_weights()[corners][:, own].sum(axis=1) > 0.5, 7] = part
    if bearded:
        x, y, _ = (person.points[corners] - person.points[NOSE]).T
        surface[face & (y < 0.25 * np.abs(x) - 0.024), 2:5] *= rng.uniform(0.15, 0.7)
