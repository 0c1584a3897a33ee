"""Prunes the encoder to a third of its size, and teaches it to give the features that it gave before.

Only the channels inside each block go, so it is still a ResNet-18-3D with 256 outputs.
"""

from functools import cache
from typing import Any

import cv2
import numpy as np
from torch import Tensor
from torch.nn import functional

from places import scenes
from rendering.meshes import Image
from simulator.maths import Random, pick

from . import photos
from .augment import Crop, spoil
from .encoder import SIDE, TAPS, Encoder, small
from .loop import fit, stacked, trained
from .networks import Unit

# The channels that are kept between the two convolutions of each block.
INNER = (32, 32, 48, 48, 64, 48)


def pruned(network: Encoder) -> Encoder:
    """Keeps the channels whose weights, in and out, are largest."""
    for number, ((shortcut, first, second), count) in enumerate(zip(network.blocks, INNER, strict=True)):
        into, out_of = first.weight.detach(), second.weight.detach()
        kept = (into.flatten(1).norm(dim=1) * out_of.transpose(0, 1).flatten(1).norm(dim=1)).topk(count).indices
        narrow = Unit(into[kept], first.bias.detach()[kept], "relu", first.stride)
        widen = Unit(out_of[:, kept], second.bias.detach(), "relu")
        for before, after in ((first, narrow), (second, widen)):
            place = list(network.units).index(before)
            network.units[place] = after
            network.published[f"{network.names[place][0]}.weight"] = after.weight.detach()
        network.blocks[number] = (shortcut, narrow, widen)
    return network


def narrow_encoder() -> Encoder:
    return pruned(Encoder())


@cache
def rendered() -> list[Image]:
    return [small(photos.read(row)) for row in photos.renders()[:6000]]


@cache
def real() -> list[Image]:
    everyday = [small(np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))) for path in scenes()]
    return everyday + [small(photos.read(row)) for row in photos.pointing()]


def sample(rng: Random) -> tuple[Any]:
    pictures = pick(rng, {rendered: 7, real: 3})()
    picture, scale = pictures[rng.integers(len(pictures))], SIDE / (SIDE + 32) * rng.uniform(0.97, 1.4)
    crop = Crop.random(rng, (SIDE + 32) * rng.normal(0.5, 0.05, 2), scale, (SIDE, SIDE), 4)
    return (np.tile(spoil(rng, crop.picture(picture, cv2.BORDER_REPLICATE)), TAPS),)


def main() -> None:
    teacher, network = (
        trained("encoder", Encoder()).train().requires_grad_(False),
        pruned(trained("encoder", Encoder())),
    )

    def step(rng: Random) -> Tensor:
        (frames,) = stacked(sample(rng) for _ in range(32))
        wanted, found = teacher.features(frames), network.features(frames)
        means = functional.mse_loss(found.mean((2, 3)), wanted.mean((2, 3))) / wanted.mean((2, 3)).var(0).mean()
        return functional.mse_loss(found, wanted) / wanted.var() + means

    fit("narrow", network, {network.units: 1.2e-3}, 1500, step)


if __name__ == "__main__":
    main()
