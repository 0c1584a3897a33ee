"""Fine-tunes YuNet on cabins, night and infrared, while its published self keeps it right on real faces."""

from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from simulator.maths import Random, pick

from . import photos
from .augment import Crop, centre_and_size, spoil
from .backbones import state_dict
from .loop import fit, stacked
from .networks import Named

STRIDES = (8, 16, 32)
SIZE = (160, 160)


class YuNet(Named):
    def __init__(self) -> None:
        super().__init__(state_dict("yunet_s.pth"))

        def pair(name: str, normed: bool = True) -> nn.Module:
            return nn.Sequential(
                self.add(f"{name}.conv1", None), self.add(f"{name}.conv2", f"{name}.bn" if normed else None)
            )

        stem = self.add("backbone.model0.conv1", "backbone.model0.bn1", stride=2)
        self.stages = [nn.Sequential(stem, pair("backbone.model0.conv2"))]
        self.stages += [
            nn.Sequential(*(pair(f"backbone.model{stage}.conv{n}") for n in (1, 2))) for stage in range(1, 6)
        ]
        self.laterals = [pair(f"neck.lateral_convs.{level}") for level in range(3)]
        outputs = ("cls", "obj", "bbox", "kps")
        self.heads = [[pair(f"bbox_head.multi_level_{name}.{level}", False) for name in outputs] for level in range(3)]

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's score; its box as centre and logarithm of size; and its own corner and stride."""
        x, maps = pictures.flip(-1).permute(0, 3, 1, 2).float(), []
        for index, stage in enumerate(self.stages):
            maps.append(x := stage(x if index in (0, 2) else functional.max_pool2d(x, 2)))
        outputs, cells = [], []
        for level in (2, 1, 0):
            x = self.laterals[level](maps[3 + level] + (functional.interpolate(x, scale_factor=2) if level < 2 else 0))
            outputs.append(torch.cat([head(x) for head in self.heads[level][:3]], 1).flatten(2).transpose(1, 2))
            corners = torch.cartesian_prod(*map(torch.arange, x.shape[2:])).flip(1)
            cells.append(functional.pad(corners, (0, 1), value=1) * STRIDES[level])
        output, cell = torch.cat(outputs, 1), torch.cat(cells)
        boxes = torch.cat([cell[:, :2] + output[..., 2:4] * cell[:, 2:], output[..., 4:] + cell[:, 2:].log()], -1)
        return (functional.logsigmoid(output[..., :2]).sum(-1) / 2).exp(), boxes, cell


def sample(rng: Random) -> tuple[Any, Any, Any, Any]:
    """A crop, the same spoilt, its face as centre and size or else zeros, and whether it has no other."""
    row = photos.one_of(
        rng, pick(rng, {photos.renders: 5, photos.taught_people: 2, photos.portraits: 2, photos.athletes: 1})()
    )
    picture = photos.read(row)
    centre, face = centre_and_size(row["face"] if row.get("face_seen", "person" not in row) else [200, 100, 280, 200])
    scale = np.exp(rng.uniform(np.log(20), np.log(110))) / face
    crop = Crop.random(rng, centre + rng.normal(0, 28, 2) / scale, scale, SIZE)
    clean = crop.picture(picture)
    spoilt = cv2.convertScaleAbs(spoil(rng, clean), alpha=1 if rng.random() < 0.7 else rng.uniform(0.3, 1))
    return (
        clean,
        spoilt,
        crop.box(row["face"]) if row.get("face_seen") else np.zeros(4),
        "person" in row and not row["passenger"],
    )


def main() -> None:
    teacher, network = YuNet().requires_grad_(False), YuNet()

    def step(rng: Random) -> Tensor:
        clean, spoilt, faces, alone = stacked(sample(rng) for _ in range(16))
        (wanted, shapes, cells), (scores, boxes, _) = teacher(clean), network(spoilt)
        centres, sizes = faces[:, None, :2], faces[:, None, 2:].clamp(min=1)
        distances = (cells[:, :2] + cells[:, 2:] / 2 - centres).abs().amax(-1)
        size = sizes.amax(-1)
        suits = cells[:, 2] == torch.where(size < 45, 8, 16)
        hit = (
            (size > 1) & (centres > 0).all(-1) & (centres < SIZE[0]).all(-1) & suits & (distances <= 0.6 * cells[:, 2])
        )
        elsewhere = alone[:, None] & (distances > 0.5 * size)
        wanted = torch.where(hit, wanted.clamp(min=0.88), torch.where(elsewhere, wanted.clamp(max=0.02), wanted))
        shapes = torch.where(hit[..., None], torch.cat([centres, sizes.log()], -1), shapes)
        errors = (boxes - shapes).abs()
        errors = (errors[..., :2] / shapes[..., 2:].exp()).sum(-1) + errors[..., 2:].sum(-1)
        surprise = functional.binary_cross_entropy(scores, wanted, reduction="none") * (scores - wanted).abs().detach()
        return (surprise.sum() + (errors * wanted**2 * (wanted > 0.4)).sum()) / len(scores)

    fit("face", network, {network.units[7:]: 2e-4}, 500, step)


if __name__ == "__main__":
    main()
