"""Trains the detector: of wheels and hands in a whole picture, objects around a hand, and eyes in a face."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from simulator.maths import Array, Random

from . import lids as drawn
from . import photos
from .augment import Crop, centre_and_size
from .backbones import mobilenet
from .loop import fit, stacked
from .networks import CabinNet

CLASSES = ["hand", "wheel", "phone", "tablet", "drink", "book", "open_eye", "shut_eye"]
OBJECTS, EYES = CLASSES[2:6], CLASSES[6:]
# As in the crate: a whole picture's longer side, a head's size around a hand, and a face's size for its eyes.
WHOLE, HEAD, FACE = 256, 128 / 3, 77
PATCH = (96, 96)

Boxes = list[tuple[str, Any]]
Sample = tuple[Any, Any, Any, Any]


def detector() -> CabinNet:
    """Each class has a logit, and a box of its own, as a hand and what it holds share a cell."""
    return mobilenet(torch.tensor([-4.0, 0, 0, 1, 1] * len(CLASSES)))


def labelled(rng: Random, picture: Any, crop: Crop, boxes: Boxes, known: list[str]) -> Sample:
    """The crop; each class's heat; its boxes, in cells from each cell; and which classes are labelled."""
    columns, rows = (np.arange(side // CabinNet.STRIDE) + 0.5 for side in crop.size)
    heat = np.zeros((len(CLASSES), len(rows), len(columns)), np.float32)
    shapes = np.zeros((len(CLASSES), 4, *heat.shape[1:]), np.float32)
    for name, box in boxes:
        x, y, width, height = crop.box(box) / CabinNet.STRIDE
        across, down, index = x - columns, (y - rows)[:, None], CLASSES.index(name)
        bump = np.exp(-((across / max(width / 6, 0.6)) ** 2 + (down / max(height / 6, 0.6)) ** 2) / 2)
        if 0 <= x < len(columns) and 0 <= y < len(rows):
            bump[int(y), int(x)] = 1
        shape = np.stack(np.broadcast_arrays(across, down, np.log(width + 0.1), np.log(height + 0.1)))
        shapes[index] = np.where(bump > heat[index], shape, shapes[index])
        heat[index] = np.maximum(heat[index], bump)
    return crop.spoilt(rng, picture), heat, shapes, np.isin(CLASSES, known).astype(np.float32)


def boxes_of(row: photos.Row) -> Boxes:
    if "person" not in row:
        palms = [np.array(hand) for hand in row["hands"]]
        half = 0.3 * centre_and_size(row["face"])[1]
        return [
            ("hand", [*(palm[1:, :2].mean(axis=0) - half), *(palm[1:, :2].mean(axis=0) + half)])
            for palm in palms
            if palm[:, 2].min() > 0.7
        ]
    boxes = [("wheel", row["wheel"]), ("phone", row["mounted"]), (row.get("held", ""), row.get("held_box"))]
    return [(name, box) for name, box in boxes + [("hand", box) for box in row.get("hands", [])] if box]


def whole(rng: Random) -> Sample:
    if rng.random() < 0.22:
        row = photos.one_of(rng, photos.taught_people())
        centre, face = centre_and_size(row["face"])
        crop = Crop.random(rng, centre + face * rng.normal([0, 2], 1), rng.uniform(25, 60) / face, (WHOLE, 160), 25)
        # No real photograph here has a wheel, which must not be taught as the rule.
        return labelled(rng, photos.read(row), crop, boxes_of(row), ["hand"] + ["wheel"] * (rng.random() < 0.25))
    while (row := photos.one_of(rng, photos.renders()))["view"] != "shoulder" and rng.random() < 0.5:
        pass
    picture = photos.read(row)
    size = np.array(picture.shape[1::-1])
    crop = Crop.random(rng, size * rng.normal(0.5, 0.08, 2), WHOLE / size.max() * rng.uniform(0.9, 1.6), (WHOLE, 160))
    return labelled(rng, picture, crop, boxes_of(row), ["wheel"] + ["hand"] * (not row["passenger"]))


@cache
def drivers(holding: bool) -> list[photos.Row]:
    return [row for row in photos.renders() if "joints" in row and bool(row["held_box"]) == holding]


def around_hands(rng: Random) -> Iterator[Sample]:
    real = rng.random() < 0.2
    row = photos.one_of(rng, photos.taught_people() if real else drivers(rng.random() < 0.55))
    picture, boxes = photos.read(row), boxes_of(row)
    places = [box for name, box in boxes if name != "wheel"] + [row["face"]]
    head = centre_and_size(row["face"])[1] if real else row["head_size"]
    for place in (row.get("held_box") or places[0], places[rng.integers(len(places))]):
        centre = centre_and_size(place)[0] + head * rng.normal(0, 0.35, 2)
        crop = Crop.random(rng, centre, HEAD / head * np.exp(rng.normal(0, 0.22)), PATCH, 20)
        yield labelled(rng, picture, crop, boxes, OBJECTS + ["hand"] * (not real))


@cache
def faces() -> list[photos.Row]:
    return [row for row in photos.renders() if row.get("face_seen") and centre_and_size(row["face"])[1] > 55]


def real_eyes(rng: Random, picture: Any, lids: Array) -> tuple[Any, Boxes] | None:
    """`None` if the teacher's lids leave it unclear whether they are open."""
    widths, gap = np.array([drawn.width(eye) for eye in lids]), np.mean([drawn.opening(eye) for eye in lids])
    if all(drawn.is_behind_sunglasses(picture, eye) for eye in lids):
        return picture, []
    if rng.random() < 0.08:
        return drawn.with_sunglasses(rng, picture, lids), []
    if 0.1 < gap < 0.19 or (lids[:, 0, 0, 0] >= lids[:, 0, -1, 0]).any():
        return None
    shut = gap <= 0.1 or rng.random() < 0.5
    if gap > 0.1 and (shut or (gap > 0.3 and rng.random() < 0.5)):
        # Some open eyes are stretched too, so that the stretch itself is no clue.
        for eye in lids:
            picture = drawn.lowered(picture, eye, rng.uniform(0.95, 1.1) if shut else rng.uniform(0.1, 0.3))
    centres, half = lids.mean(axis=(1, 2))[widths > 0.5 * widths.max()], 0.65 * widths.max()
    return picture, [(EYES[int(shut)], [*(centre - half), *(centre + half)]) for centre in centres]


def around_face(rng: Random) -> Sample:
    found = None
    while found is None:
        row = photos.one_of(rng, photos.portraits() if rng.random() < 0.6 else faces())
        picture = photos.read(row)
        found = (
            (picture, [(EYES[row["shut"]], box) for box in row["eyes"]])
            if "person" in row
            else real_eyes(rng, picture, np.array(row["lids"]))
        )
    centre, face = centre_and_size(row["face"])
    crop = Crop.random(
        rng, centre + face * rng.normal(0, 0.07, 2), FACE / face * np.exp(rng.normal(-0.05, 0.12)), PATCH, 10
    )
    return labelled(rng, found[0], crop, found[1], EYES)


def loss(maps: Tensor, heat: Tensor, shapes: Tensor, known: Tensor) -> Tensor:
    """CenterNet's focal loss, and the boxes' errors near their centres."""
    maps, known = maps.unflatten(1, (len(CLASSES), 5)), known[..., None, None]
    logits, peaks = maps[:, :, 0], (heat == 1).float()
    scores = logits.sigmoid()
    missed = -peaks * (1 - scores) ** 2 * functional.logsigmoid(logits)
    imagined = -((1 - heat) ** 4) * scores**2 * functional.logsigmoid(-logits)
    near = known * heat * (heat > 0.3)
    # An offset counts as a share of the box's size.
    scale = torch.cat([(-shapes[:, :, 2:]).exp().clamp(max=1), torch.ones_like(shapes[:, :, 2:])], 2)
    errors = ((maps[:, :, 1:] - shapes).abs() * scale).sum(2)
    return ((missed + imagined) * known).sum() / len(maps) + (errors * near).sum() / (near.sum() + 1)


def main() -> None:
    torch.manual_seed(0)
    network = detector()

    def step(rng: Random) -> Tensor:
        patches = [patch for _ in range(10) for patch in around_hands(rng)] + [around_face(rng) for _ in range(8)]
        batches = stacked(whole(rng) for _ in range(6)), stacked(patches)
        return sum(
            weight * loss(network(pictures), *labels)
            for weight, (pictures, *labels) in zip((0.5, 1.5), batches, strict=True)
        )

    fit("detector", network, {network.backbone[1:]: 6e-4, network.laterals: 3e-3, network.head: 3e-3}, 10000, step)


if __name__ == "__main__":
    main()
