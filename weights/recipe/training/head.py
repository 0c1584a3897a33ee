"""Fine-tunes 3DDFA's mb05 on exact head angles, up to full profile and in any light."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from simulator.maths import Random, pick, rotation

from . import photos
from .augment import Crop, centre_and_size, occlude
from .backbones import state_dict
from .face import YuNet
from .loop import fit, stacked
from .networks import Named, normalised

SIDE = 120
PIXELS = {"mean": [127.5] * 3, "deviation": [128.0] * 3}
BLOCKS = ["2_1", "2_2", "3_1", "3_2", "4_1", "4_2", "5_1", "5_2", "5_3", "5_4", "5_5", "5_6", "6"]
# What the authors standardised the first two rows of the camera's matrix by, in ten thousandths.
MEANS = torch.tensor([[3.4926363, 0.0025279, -0.0068752], [-0.0062955, 5.7572004, -0.5085391]])
DEVIATIONS = torch.tensor([[1.7632153, 0.6737944, 4.470849], [1.231377, 0.4493022, 0.7923671]])
MIRROR = np.diag([-1.0, 1, 1])


class Tddfa(Named):
    def __init__(self) -> None:
        super().__init__(state_dict("mb05_120x120.pth"))
        self.add("conv1", "bn1", stride=2)
        for name in BLOCKS:
            self.add(f"dw{name}.conv_dw", f"dw{name}.bn_dw", stride=1 + (name in ("2_2", "3_2", "4_2", "5_6")))
            self.add(f"dw{name}.conv_sep", f"dw{name}.bn_sep")
        self.add("fc_param", None)

    def forward(self, pictures: Tensor) -> Tensor:
        """The first two rows of each head's rotation, scaled by its size."""
        x = normalised(pictures.flip(-1), PIXELS, self.training)
        for unit in self.units[:-1]:
            x = unit(x)
        camera = self.units[-1](x.float().mean((2, 3), keepdim=True))[:, :8].reshape(-1, 2, 4)
        return camera[..., :3] * DEVIATIONS + MEANS


@cache
def pointing() -> list[photos.Row]:
    rows, finder = [], YuNet().requires_grad_(False)
    for row in photos.pointing():
        scores, boxes, _ = finder(torch.from_numpy(photos.read(row)[None, :256:2, :384:2].copy()))
        best = boxes[0, scores[0].argmax()]
        centre, size = 2 * best[:2].numpy(), 2 * best[2:].exp().numpy()
        if scores.max() > 0.5 and abs(row["tilt"]) < 90:
            rows.append(
                {
                    **row,
                    "face": [*(centre - size / 2), *(centre + size / 2)],
                    "head": rotation(row["pan"], -row["tilt"], 0),
                }
            )
    return rows


@cache
def renders() -> list[photos.Row]:
    return [row for row in photos.renders() if row.get("face_seen")]


def sample(rng: Random) -> tuple[Any, Any, Any]:
    """A crop, the same spoilt, and its rotation, or zeros if only the teacher knows that."""
    row = photos.one_of(rng, pick(rng, {renders: 5, pointing: 2.5, photos.portraits: 2.5})())
    (centre, _), size = centre_and_size(row["face"]), np.ptp(np.reshape(row["face"], (2, 2)), axis=0).mean()
    scale = SIDE / (1.58 * size) * np.exp(rng.normal(0, 0.1))
    crop, picture = Crop.random(rng, centre + size * rng.normal([0, 0.14], 0.06), scale, (SIDE, SIDE)), photos.read(row)
    head = np.array(row.get("head", np.zeros((3, 3))))
    head = rotation(0, 0, crop.degrees) @ (MIRROR @ head @ MIRROR if crop.mirrored else head)
    spoilt = crop.spoilt(rng, picture)
    return crop.picture(picture), occlude(rng, spoilt, 45) if rng.random() < 0.25 else spoilt, head[:2]


def main() -> None:
    teacher, network = Tddfa().requires_grad_(False).eval(), Tddfa()

    def step(rng: Random) -> Tensor:
        clean, spoilt, wanted = stacked(sample(rng) for _ in range(32))
        if (unknown := ~wanted.flatten(1).any(1)).any():
            wanted[unknown] = functional.normalize(teacher(clean[unknown]), dim=-1)
        rows = network(spoilt)
        lengths = rows.norm(dim=-1, keepdim=True)
        return (rows / lengths - wanted).norm(dim=(1, 2)).mean() + 0.05 * (
            lengths.log() - MEANS[1, 1].log()
        ).square().mean()

    fit("head", network, {network.units[7:]: 4e-4}, 1200, step)


if __name__ == "__main__":
    main()
