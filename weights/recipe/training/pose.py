"""Trains the network that finds one person's joints, around their face or in a whole picture."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from simulator.maths import Random, pick

from . import photos
from .augment import Crop, centre_and_size, occlude
from .backbones import blazepose
from .loop import fit, stacked
from .networks import CabinNet

# As in the crate: the input's size, a face's size in it, and how far below the face its middle is.
SIZE, FACE, BELOW_FACE = (256, 224), 30, 1.3
MIRRORED = [0, *(joint + (1 if joint % 2 else -1) for joint in range(1, 17))]
# Arms matter most, and legs are rarely in view.
WEIGHTS = torch.tensor([1, 0.4, 0.4, 0.4, 0.4, 1, 1, 1.5, 1.5, 2, 2, 0.5, 0.5, 0.3, 0.3, 0.1, 0.1])


def sample(rng: Random) -> tuple[Any, Any]:
    """A crop, and each joint's x, y, and whether it is there (1), is not (0), or may be (-1)."""
    row = photos.one_of(rng, pick(rng, {photos.renders: 5.2, photos.taught_people: 2.2, photos.athletes: 2.6})())
    picture, joints = photos.read(row), np.array(row.get("joints", np.zeros((17, 3))), float)
    height, width, _ = picture.shape
    if "person" in row and (row["view"] == "shoulder" or not row.get("face_seen") or rng.random() < 0.12):
        scale = min(SIZE[0] / width, SIZE[1] / height) * rng.uniform(0.9, 1.35)
        crop = Crop.random(rng, np.array([width, height]) * rng.normal(0.5, 0.04, 2), scale, SIZE)
    else:
        centre, face = centre_and_size(row["face"])
        if "person" not in row and rng.random() < 0.6:
            # Cabin cameras show half a body at most.
            picture[int(max(centre[1] + face * rng.uniform(1.2, 5), 0)) :] = 0
            joints[joints[:, 1] > len(np.trim_zeros(picture[:, width // 2, 1], "b")), 2] = 0
        loose = 3 if rng.random() < 0.12 else 1
        centre = centre + face * (rng.normal(0, 0.14 * loose, 2) + np.array([0, BELOW_FACE]))
        crop = Crop.random(rng, centre, FACE / face * np.exp(rng.normal(0, 0.14 * loose**0.7)), SIZE)
    picture = crop.spoilt(rng, picture)
    joints[:, :2] = crop.points(joints[:, :2])
    joints[(joints[:, 2] > 0) & ~((joints[:, :2] > 0) & (joints[:, :2] < SIZE)).all(axis=1), 2] = 0
    return occlude(rng, picture, 70) if rng.random() < 0.3 else picture, joints[MIRRORED] if crop.mirrored else joints


def loss(maps: Tensor, joints: Tensor) -> Tensor:
    """Each map is a softmax over its cells and one more choice, with a logit of 0: the joint is not there."""
    x, y, state = joints.unbind(-1)
    rows, columns = ((torch.arange(length) + 0.5) * CabinNet.STRIDE for length in maps.shape[2:])
    distances = (rows[:, None] - y[..., None, None]) ** 2 + (columns - x[..., None, None]) ** 2
    there = (state > 0).float()[..., None]
    wanted = torch.cat([(-distances / (2 * 4.5**2)).flatten(2).softmax(-1) * there, 1 - there], -1)
    errors = -(wanted * functional.pad(maps.flatten(2), (0, 1)).log_softmax(-1)).sum(-1)
    return (errors * WEIGHTS * (state >= 0)).mean()


def main() -> None:
    torch.manual_seed(0)
    network = blazepose()

    def step(rng: Random) -> Tensor:
        pictures, joints = stacked(sample(rng) for _ in range(12))
        return loss(network(pictures), joints)

    # The first layers stay as real photographs made them.
    rates = {network.backbone[5:]: 3e-4, network.laterals: 8e-4, network.head: 3e-3}
    fit("pose", network, rates, 6500, step)


if __name__ == "__main__":
    main()
