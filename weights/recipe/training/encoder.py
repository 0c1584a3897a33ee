"""Inflates an ImageNet ResNet-18 into the causal encoder, and fine-tunes it on cabin photographs and clips."""

import json
from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from places import WORK
from rendering.meshes import Image
from simulator.maths import Random
from simulator.posture import Held

from . import photos
from .augment import Crop, centre_and_size, spoil
from .backbones import timm
from .loop import fit, stacked
from .networks import Layout, Named, normalised

SIDE, CELLS, TAPS = 112, 7, 3
WIDTHS = (64, 128, 256)
# Kinetics' statistics, which the crate gives every encoder, for each of the stem's frames.
PIXELS = {"mean": [110.2, 100.64, 96.0] * TAPS, "deviation": [58.15, 56.47, 55.33] * TAPS}
HELD = [None, *(held.value for held in Held)]
# Besides readiness it is asked for the gaze, what is held, and how many hands steer.
CHOICES = (2, 3, len(HELD), 3)
# And where the face, the hands, the wheel and a held object are. These heads are not shipped.
PLACES = 4


class Encoder(Named):
    """Only the stem reaches back in time, so that is a 2D convolution over three frames' channels."""

    def __init__(self) -> None:
        published = timm("resnet18.a1_in1k")
        shares = torch.tensor([0.05, 0.15, 0.8]).repeat_interleave(3)[:, None, None]
        published["conv1.weight"] = published["conv1.weight"].repeat(1, TAPS, 1, 1) * shares
        super().__init__(published)
        self.stem, self.blocks = [self.add("conv1", "bn1", stride=2)], []
        for stage in (1, 2, 3):
            for index in (0, 1):
                name, stride = f"layer{stage}.{index}", 1 + (stage > 1 and index == 0)
                shortcut = (
                    self.add(f"{name}.downsample.0", f"{name}.downsample.1", "identity", 2) if stride > 1 else None
                )
                self.blocks.append(
                    (
                        shortcut,
                        self.add(f"{name}.conv1", f"{name}.bn1", stride=stride),
                        self.add(f"{name}.conv2", f"{name}.bn2"),
                    )
                )
        hidden = nn.Sequential(nn.LayerNorm(WIDTHS[-1]), nn.Linear(WIDTHS[-1], 128), nn.ReLU())
        self.heads = nn.ModuleList(
            [nn.Sequential(hidden, nn.Linear(128, sum(CHOICES))), nn.Conv2d(WIDTHS[-1], PLACES, 1)]
        )

    def features(self, frames: Tensor) -> Tensor:
        x = functional.max_pool2d(self.stem[0](normalised(frames, PIXELS, self.training)), 3, 2, 1)
        for shortcut, first, second in self.blocks:
            x = second(first(x), shortcut(x) if shortcut else x)
        return x.float()

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(frames)
        return self.heads[0](features.mean((2, 3))), self.heads[1](features)

    def tensors(self) -> dict[str, Tensor]:
        """Under the names and in the shapes of torchvision's video ResNets."""
        renamed = {}
        for name, tensor in super().tensors().items():
            for number in "12":
                name = name.replace(f"conv{number}.", f"conv{number}.0.").replace(f"bn{number}.", f"conv{number}.1.")
            if name.startswith("conv1."):
                name = name.replace("conv1", "stem")
                tensor = tensor.unflatten(1, (TAPS, 3)).transpose(1, 2) if tensor.ndim == 4 else tensor
            renamed[name] = (tensor[:, :, None] if tensor.ndim == 4 else tensor).contiguous()
        return renamed

    @staticmethod
    def layout() -> Layout:
        stages = [{"channels": width, "time_taps": 1, "time_stride": 1, "stride": 1 + (width > 64)} for width in WIDTHS]
        stem = {"stem_channels": 64, "stem_kernel": [TAPS, 7, 7], "stem_pool": True}
        return {**stem, "stages": stages, "classes": None, "causal": True}


def small(picture: Image) -> Image:
    return np.asarray(cv2.resize(picture, (SIDE + 32, SIDE + 32), interpolation=cv2.INTER_AREA))


@cache
def photographs() -> list[tuple[Image, photos.Row, Any]]:
    pictures = ((photos.read(row), row) for row in photos.renders() if "joints" in row and not row["moving"])
    return [(small(picture), row, (SIDE + 32) / np.array(picture.shape[1::-1])) for picture, row in pictures]


@cache
def clips() -> list[tuple[list[Image], list[bool]]]:
    found = []
    for path in sorted((WORK / "filmed").glob("*.mp4")):
        video, ready = (
            cv2.VideoCapture(str(path)),
            json.loads(path.with_name(f"{path.stem.rpartition('-')[0]}.ready").read_text()),
        )
        found.append(([small(video.read()[1][..., ::-1]) for _ in ready], ready))
    return found


def sample(rng: Random) -> tuple[Any, Any, Any]:
    """Three frames; each choice's answer; and each place's cell. What is not known is -100."""
    middle = (SIDE + 32) * rng.normal(0.5, 0.035, 2)
    crop, places = (
        Crop.random(rng, middle, SIDE / (SIDE + 32) * rng.uniform(0.97, 1.25), (SIDE, SIDE), 4),
        np.full(PLACES, -100),
    )
    if rng.random() < 0.12:
        frames, ready = clips()[rng.integers(len(clips()))]
        last = rng.integers(TAPS - 1, len(frames))
        # The same camera spoils each frame alike.
        joined = spoil(
            rng, np.vstack([crop.picture(frame, cv2.BORDER_REPLICATE) for frame in frames[last - TAPS + 1 : last + 1]])
        )
        return np.dstack(np.split(joined, TAPS)), np.array([ready[last], -100, -100, -100]), places
    picture, row, scale = photographs()[rng.integers(len(photographs()))]
    hands = [box for box in row["hands"] if box] or [None]
    for index, box in enumerate((row["face"], hands[rng.integers(len(hands))], row["wheel"], row["held_box"])):
        x, y = crop.points(centre_and_size(box)[0] * scale) * CELLS // SIDE if box else (-1, -1)
        places[index] = y * CELLS + x if 0 <= min(x, y) <= max(x, y) < CELLS else -100
    answers = np.array([row["ready"], row["gaze"], HELD.index(row["held"]), sum(row["on_wheel"])])
    return np.tile(spoil(rng, crop.picture(picture, cv2.BORDER_REPLICATE)), TAPS), answers, places


def main() -> None:
    torch.manual_seed(0)
    network = Encoder()

    def step(rng: Random) -> Tensor:
        frames, answers, places = stacked(sample(rng) for _ in range(32))
        logits, maps = network(frames)
        choices = zip(logits.split(CHOICES, 1), answers.T, (2, 1, 0.6, 0.6), strict=True)
        found = functional.cross_entropy(maps.flatten(2).transpose(1, 2), places)
        return sum(weight * functional.cross_entropy(own, answer) for own, answer, weight in choices) + 0.5 * found

    fit("encoder", network, {network.units[:5]: 2e-4, network.units[5:]: 4e-4, network.heads: 2e-3}, 2500, step)


if __name__ == "__main__":
    main()
