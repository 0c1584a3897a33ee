"""Trains the network that reads one eye: whether it is shut, whether it can be seen, and where it looks."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from places import FACES, SOURCES, WORK
from rendering import assets
from rendering.meshes import Image
from simulator.maths import Array, Random, pick, rotation, unit

from . import lids
from .augment import Crop
from .eyewear import eyewear
from .loop import fit, stacked
from .mesh import LANDMARKS, FaceMesh, follow, portrait, portraits
from .photos import KEPT_BACK

SIZE = (48, 32)
# The crop's width, in distances between the eyes' outer corners.
ACROSS = 0.56
# What is kept of each eye to cut crops from, at the crop's scale.
PATCH = (80, 64)
CUES, FEATURES = 6, 96
# Each convolution's outputs, size and stride.
LAYERS = [(24, 5, 2), (32, 3, 1), (48, 3, 2), (48, 3, 1), (64, 3, 2)]
# The upper and lower lid of each eye, from the picture's left.
LIDS = [
    [[33, 246, 161, 160, 159, 158, 157, 173, 133], [33, 7, 163, 144, 145, 153, 154, 155, 133]],
    [[362, 398, 384, 385, 386, 387, 388, 466, 263], [362, 382, 381, 380, 374, 373, 390, 249, 263]],
]
# People of MRL Eye who are kept back to measure on.
MRL_KEPT_BACK = {"s0003", "s0011", "s0016", "s0024", "s0031"}
UNKNOWN = -1
NO_GAZE = np.zeros(3)
# A patch; the cues; whether it is shut and whether it is hidden, or `UNKNOWN`; and the gaze, or `NO_GAZE`.
Eye = tuple[Image, Array, float, float, Array]


class EyeNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        inputs = [1] + [outputs for outputs, _, _ in LAYERS]
        self.convs = nn.ModuleList(
            nn.Conv2d(before, outputs, size, stride, size // 2, bias=False)
            for before, (outputs, size, stride) in zip(inputs, LAYERS, strict=False)
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(outputs) for outputs in inputs[1:])
        self.features = nn.Linear(inputs[-1] * SIZE[0] * SIZE[1] // 64, FEATURES)
        self.state, self.mix = nn.Linear(FEATURES, 2), nn.Linear(FEATURES + CUES, FEATURES)
        self.gaze = nn.Linear(FEATURES, 2)

    def forward(self, crops: Tensor, cues: Tensor) -> tuple[Tensor, Tensor]:
        """From `(N, 32, 48)` grey levels to the logits of shut and of hidden, and the x and y of the gaze."""
        x = crops.float()[:, None]
        x = (x - x.mean((2, 3), keepdim=True)) / (x.std((2, 3), correction=0, keepdim=True) + 4)
        with torch.autocast("cpu", torch.bfloat16, enabled=self.training):
            x = x.contiguous(memory_format=torch.channels_last)
            for conv, norm in zip(self.convs, self.norms, strict=True):
                x = norm(conv(x)).relu_()
            x = self.features(x.permute(0, 2, 3, 1).flatten(1)).relu().float()
        return self.state(x), cues[:, :2] + self.gaze(self.mix(torch.cat([x, cues], 1)).relu())

    def tensors(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in self.state_dict().items() if tensor.is_floating_point()}


def eyes_of(picture: Image, points: Array) -> Iterator[tuple[Image, Array, Array]]:
    """Each eye's patch, its cues, and the matrix from a direction in the picture to one in the patch.

    A patch is level, with the outer corner on its left. An eye on the far side of the nose is left out.
    """
    across = points[5] - points[0]
    degrees, span = float(np.degrees(np.arctan2(across[1], across[0]))), float(np.linalg.norm(across))
    nose = unit(np.cross(*((points[[13, 10]] - points[[12, 11]]) * [1, -1, -1])))
    for mirrored, (outer, inner, upper, lower, iris) in enumerate(points[:10, :2].reshape(2, 5, 2)):
        middle, scale = (outer + inner) / 2, SIZE[0] / (ACROSS * span)
        crop = Crop.of(middle, scale, PATCH, -degrees if mirrored else degrees, bool(mirrored))
        turned = np.diag([-1 if mirrored else 1, 1, 1]) @ rotation(0, 0, degrees)
        offsets = (crop.points(np.array([iris, upper, lower])) - np.array(PATCH) / 2) * 8 / SIZE[0]
        cues = np.array([*(turned @ nose)[:2], *offsets[0], *offsets[1:, 1]])
        if cues[0] > -0.75:
            source = cv2.GaussianBlur(picture, (0, 0), 0.4 / scale) if scale < 0.8 else picture
            yield crop.picture(source, cv2.BORDER_REPLICATE), cues, turned


def real_faces(part: str) -> Iterator[Eye]:
    """FairFace as it is, with its lids drawn down, and behind drawn sunglasses."""
    labels, rng = portraits(part), np.random.default_rng(1)
    for index, landmarks in enumerate(labels["landmarks"]):
        picture, points, both = portrait(index, part), landmarks[LANDMARKS], landmarks[LIDS][..., :2]
        gap, blink = max(map(lids.opening, both)), labels["blinks"][index].min()
        is_dark = any(lids.is_behind_sunglasses(picture, eye) for eye in both)
        is_open, is_shut = gap > 0.2 or (gap > 0.15 and blink < 0.35), gap < 0.09 and blink > 0.5
        shut = UNKNOWN if is_dark or is_open == is_shut else int(is_shut)
        across = points[5] - points[0]
        gaze = rotation(0, 0, -np.degrees(np.arctan2(across[1], across[0]))) @ labels["gazes"][index]
        for patch, cues, turned in eyes_of(picture, points):
            yield patch, cues, shut, UNKNOWN if is_dark else 0, turned @ gaze if shut == 0 else NO_GAZE
        if shut != 0 or gap < 0.18 or (change := pick(rng, {"": 5, "shut": 1, "lower": 1, "dark": 1})) == "":
            continue
        if change == "dark":
            picture = lids.with_sunglasses(rng, picture, both)
        else:
            share = 1 if change == "shut" else rng.uniform(0.15, 0.45)
            picture = lids.lowered(lids.lowered(picture, both[0], share), both[1], share)
        for patch, cues, _ in eyes_of(picture, points):
            yield patch, cues, UNKNOWN if change == "dark" else change == "shut", change == "dark", NO_GAZE


def real_sunglasses(part: str) -> Iterator[Eye]:
    """The teacher is slow, so it is asked only about the faces whose eyes are darkest."""
    landmarks = portraits(part)["landmarks"]
    lightness = [
        max(lids.lightness(picture, eye) for eye in own[LIDS][..., :2])
        for index, own in enumerate(landmarks)
        for picture in [portrait(index, part)]
    ]
    darkest = np.argsort(lightness)[:900].tolist()
    for index, worn in zip(darkest, eyewear(part, darkest), strict=True):
        for patch, cues, _ in eyes_of(portrait(index, part), landmarks[index, LANDMARKS]):
            if worn == "sunglasses":
                yield patch, cues, UNKNOWN, 1, NO_GAZE


def rendered_faces(part: str) -> Iterator[Eye]:
    mesh = FaceMesh().eval()
    for path in sorted(FACES.glob("*.json")):
        for row in json.loads(path.read_text()) if (int(path.stem) % KEPT_BACK == 0) == (part == "val") else []:
            picture = np.asarray(cv2.imread(str(FACES / row["file"]), cv2.IMREAD_COLOR_RGB))
            points, present = follow(mesh, picture, np.array(row["face"]))
            is_clear = not row["shut"] and not row["sunglasses"]
            for patch, cues, turned in eyes_of(picture, points) if present > 0 else []:
                gaze = turned @ row["gaze"] if is_clear else NO_GAZE
                yield patch, cues, UNKNOWN if row["sunglasses"] else row["shut"], row["sunglasses"], gaze


def infrared_eyes(part: str) -> Iterator[Eye]:
    """Every second picture of MRL Eye, whose names give their state. An eye is about two thirds of each one's width."""
    for path in sorted((SOURCES / "mrl").rglob("*.png"))[::2]:
        person, _, _, _, is_open, *_ = path.stem.split("_")
        if (person in MRL_KEPT_BACK) == (part == "val"):
            grey = cv2.resize(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), (42, 42), interpolation=cv2.INTER_AREA)
            patch = Crop.of([21, 22], 1, PATCH).picture(np.asarray(grey), cv2.BORDER_REPLICATE)
            yield patch[..., None], np.zeros(CUES), is_open == "0", 0, NO_GAZE


@cache
def table(source: Any, part: str = "train") -> list[Any]:
    """The columns of a source's eyes, which are cut only once."""
    if not (path := WORK / f"{source.__name__}-{part}.npz").exists():
        np.savez(path, *(np.array(column) for column in zip(*source(part), strict=True)))
    return list(np.load(path).values())


@cache
def rows_of(source: Any, shut: bool) -> Any:
    return np.flatnonzero((table(source)[2] == 1) == shut)


def with_glint(rng: Random, patch: Image, cues: Array) -> Image:
    """An infrared lamp shows as a spot on an open eye, whose iris is pale to it."""
    spot, iris = np.zeros((2, *patch.shape[:2]), np.float32)
    centre = np.array(PATCH) / 2 + cues[2:4] * SIZE[0] / 8
    centre[1] = PATCH[1] / 2 + (cues[4] + cues[5]) * SIZE[0] / 16
    cv2.circle(iris, centre.astype(int).tolist(), 5, (rng.uniform(0, 0.7),), -1)
    cv2.circle(spot, (centre + rng.normal(0, 0.7, 2)).astype(int).tolist(), int(rng.integers(1, 3)), (1,), -1)
    iris, spot = (cv2.blur(mask, (3, 3))[..., None] for mask in (iris, spot))
    lit = patch + iris * (patch.mean() - patch) + spot * rng.uniform(30, 150)
    return np.asarray(np.clip(lit, 0, 255).astype(np.uint8))


def covered(rng: Random, patch: Image) -> Image:
    """By something plain, such as a visor or the peak of a cap, whose edges may be in the crop."""
    corners = rng.uniform([10, 4], [45, 30], (2, 2)) * [[-1], [1]] + np.array(PATCH) / 2
    level = rng.uniform(0, 30) if rng.random() < 0.6 else rng.uniform(0, 255)
    return np.asarray(cv2.rectangle(patch.copy(), *corners.astype(int).tolist(), [level] * 3, -1))


def from_another_angle(rng: Random, crop: Crop, patch: Image) -> Any:
    """Flatter and bent, as narrow eyes are, and any eyes that are seen from below or from the side."""
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) - side / 2 + 0.5 for side in SIZE))
    x = x * rng.uniform(0.95, 1.35)
    y = y * rng.uniform(1, 1.6) + rng.normal(2, 2.5) * (np.minimum((x / 14) ** 2, 1.5) * -1 + 0.7)
    places = (np.stack([x, y], -1) + np.array(SIZE) / 2 - crop.matrix[:, 2]) @ np.linalg.inv(crop.matrix[:, :2]).T
    return cv2.remap(patch, (places - 0.5).astype(np.float32), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def spoilt(rng: Random, grey: Any) -> Any:
    """As a cheap camera far from the face shows it, perhaps through glasses that catch its lamp."""
    if rng.random() < 0.12:
        glare = np.zeros_like(grey)
        centre, axes = rng.integers(SIZE).tolist(), rng.integers(1, [7, 4]).tolist()
        cv2.ellipse(glare, centre, axes, rng.uniform(0, 180), 0, 360, (rng.uniform(60, 250),), -1)
        grey = grey + cv2.blur(glare, (3, 3))
    slope = rng.normal(0, 0.2) * np.linspace(-1, 1, SIZE[0], dtype=np.float32)
    grey = 255 * (np.minimum(grey, 255) / 255) ** np.exp(rng.normal(-0.1, 0.35))
    grey = (grey - grey.mean()) * np.exp(rng.normal(-0.1, 0.45)) + grey.mean() * (1 + 0.4 * slope)
    width = int(np.exp(rng.uniform(np.log(18), np.log(56))))
    grey = cv2.resize(grey.astype(np.float32), (width, 2 * width // 3), interpolation=cv2.INTER_AREA)
    grey = grey + rng.uniform(0, 2) ** 2 * rng.standard_normal(grey.shape, np.float32)
    if rng.random() < 0.35:
        grey = grey + rng.uniform(0, 2) * (grey - cv2.blur(grey, (3, 3)))
    small = np.clip(grey, 0, 255).astype(np.uint8)
    if rng.random() < 0.4:
        packed = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 95))])[1]
        small = np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE))
    return cv2.resize(small, SIZE)


def sample(rng: Random, source: Any) -> tuple[Any, ...]:
    columns = table(source)
    rows = rows_of(source, source is not real_sunglasses and rng.random() < 0.36)
    index = rows[rng.integers(len(rows))]
    patch, cues, shut, hidden, gaze = (column[index] for column in columns)
    is_infrared, cover = patch.shape[2] == 1, rng.random()
    centre = np.array(PATCH) / 2 + rng.normal(0, 1.6, 2)
    if cover < 0.02:
        patch, shut, hidden, gaze = assets.pattern(rng, PATCH[0])[..., :3], UNKNOWN, 1, NO_GAZE
    elif cover < 0.06 and not is_infrared:
        # The cheek, for a hand: bare skin is no shut eye.
        patch, shut, hidden, gaze = cv2.resize(patch[44:, 20:60], PATCH), UNKNOWN, 1, NO_GAZE
    elif cover > 0.95:
        patch, shut, hidden, gaze = covered(rng, patch), UNKNOWN, 1, NO_GAZE
    elif shut == 0 and not is_infrared and rng.random() < 0.35:
        patch = with_glint(rng, patch, cues)
    crop = Crop.of(centre, np.exp(rng.normal(0, 0.11)), SIZE, rng.normal(0, 6), is_infrared and rng.random() < 0.5)
    if rng.random() < (0.3 if gaze.any() else 0.7):
        grey, gaze = from_another_angle(rng, crop, patch).astype(np.float32), NO_GAZE
    else:
        grey = crop.picture(patch, cv2.BORDER_REPLICATE).astype(np.float32)
    if grey.ndim == 3:
        # The red channel is the nearest to infrared.
        grey = grey[..., 0] if rng.random() < 0.4 else cv2.cvtColor(grey, cv2.COLOR_RGB2GRAY)
    noisy = cues + rng.normal(0, [0.03, 0.03, 0.06, 0.06, 0.06, 0.06])
    return spoilt(rng, grey), noisy, np.array([shut, hidden], float), gaze


def main() -> None:
    torch.manual_seed(0)
    network = EyeNet()
    sources = [real_faces] * 56 + [real_sunglasses] * 7 + [infrared_eyes] * 44 + [rendered_faces] * 28

    def step(rng: Random) -> Tensor:
        crops, cues, states, gazes = stacked(sample(rng, source) for source in sources)
        logits, found = network(crops, cues)
        wrong = functional.binary_cross_entropy_with_logits(logits, 0.01 + 0.98 * states, reduction="none")
        errors = (found - gazes[:, :2]).norm(dim=1) * gazes.any(1)
        return ((wrong * (states >= 0)).mean(0) * torch.tensor([1, 0.5])).sum() + 3 * errors.mean()

    fit("eyes", network, {network: 2e-3}, 15_000, step)


if __name__ == "__main__":
    main()
