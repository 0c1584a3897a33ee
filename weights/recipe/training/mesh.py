"""Fine-tunes Face Mesh V2 to find the same landmarks in small, grey and dim faces as it does in clear ones."""

from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from places import SOURCES, WORK
from rendering import assets
from rendering.meshes import Image
from simulator.maths import Array, Random

from .augment import Crop, spoil
from .backbones import tflite_layers
from .loop import fit, stacked
from .networks import Unit

SIDE = 256
# The crop's side, in faces.
MARGIN = 1.5
# The landmarks that the crate reads, by their published numbers. For the eye on the picture's left and then the other:
# the outer and inner corners, the upper and lower lids, and the iris. Then the forehead, the chin, the cheeks and the
# nose; and the inside of the upper lip, the lower lip and the corners of the mouth.
LANDMARKS = [33, 133, 159, 145, 468, 263, 362, 386, 374, 473, 10, 152, 234, 454, 1, 13, 14, 78, 308]


class FaceMesh(nn.Module):
    """The published network, with only the rows of its last layer that give `LANDMARKS`."""

    def __init__(self) -> None:
        super().__init__()
        published, slopes = tflite_layers(SOURCES / "mesh/face_landmarks_detector.tflite")
        *units, _, present, landmarks = published.values()
        rows = [3 * landmark + axis for landmark in LANDMARKS for axis in range(3)]
        self.units, self.slopes = nn.ModuleList(units), nn.ParameterList(slopes)
        parts = (torch.cat([getattr(landmarks, part)[rows], getattr(present, part)]) for part in ("weight", "bias"))
        self.head = Unit(next(parts).detach(), next(parts).detach(), "identity")

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """From `(N, 256, 256, 3)` bytes to `(N, landmarks, 3)` in pixels, and the logit of there being a face."""
        units, slopes = iter(self.units), iter(self.slopes)

        def unpadded(x: Tensor, unit: Unit) -> Tensor:
            return functional.conv2d(x, unit.weight, unit.bias, 2)

        x = functional.pad((pictures / 255).permute(0, 3, 1, 2), (0, 1, 0, 1))
        x = functional.prelu(unpadded(x, next(units)), next(slopes))
        for narrow in units:
            halves = narrow.direction.shape[-1] == 2
            y = functional.prelu(unpadded(x, narrow) if halves else narrow(x), next(slopes))
            y = next(units)(y)
            y = next(units)(y)
            if halves:
                x = functional.pad(functional.max_pool2d(x, 2), (0, 0, 0, 0, 0, y.shape[1] - x.shape[1]))
            x = functional.prelu(x + y, next(slopes))
        outputs = unpadded(x, self.head).flatten(1)
        return outputs[:, :-1].unflatten(1, (-1, 3)), outputs[:, -1]

    def tensors(self) -> dict[str, Tensor]:
        names = ["stem"] + [
            f"blocks.{block}.{part}"
            for block in range(len(self.units) // 3)
            for part in ("narrow", "depthwise", "widen")
        ]
        tensors = {
            f"{name}.{part}": getattr(unit, part).detach()
            for name, unit in zip([*names, "head"], [*self.units, self.head], strict=True)
            for part in ("weight", "bias")
        }
        activated = (name for name in names if not name.endswith("depthwise"))
        return tensors | {f"{name}.slope": slope.detach() for name, slope in zip(activated, self.slopes, strict=True)}


def crop_of(points: Array) -> Crop:
    """The levelled square around a face's landmarks, as the crate takes it from one frame for the next."""
    across = points[5, :2] - points[0, :2]
    degrees = float(np.degrees(np.arctan2(across[1], across[0])))
    level = Crop.of([0, 0], 1, (0, 0), degrees)
    levelled = level.points(points[:, :2])
    middle, size = (levelled.min(axis=0) + levelled.max(axis=0)) / 2, float(np.ptp(levelled, axis=0).max())
    return Crop.of(middle @ level.matrix[:, :2], SIDE / (MARGIN * size), (SIDE, SIDE), degrees)


def follow(network: FaceMesh, picture: Image, face: Array) -> tuple[Array, float]:
    """The landmarks of the face in this box, from a second look at where the first put them."""
    crop = Crop.of((face[:2] + face[2:]) / 2, SIDE / (MARGIN * float((face[2:] - face[:2]).max())), (SIDE, SIDE))
    for _ in range(2):
        with torch.no_grad():
            found, present = (output[0].numpy() for output in network(torch.from_numpy(crop.picture(picture)[None])))
        flat = (found[:, :2] - crop.matrix[:, 2]) @ np.linalg.inv(crop.matrix[:, :2]).T
        points = np.column_stack([flat, found[:, 2] / crop.scale])
        crop = crop_of(points)
    return points, float(present)


@cache
def portraits(part: str = "train") -> dict[str, Any]:
    """FairFace, with the teachers' labels."""
    return dict(np.load(WORK / f"eyes-{part}.npz"))


def portrait(index: int, part: str = "train") -> Image:
    path = SOURCES / f"fairface/fair_face/{part}/{portraits(part)['numbers'][index]}.jpg"
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))


def as_a_fleet_camera(rng: Random, picture: Image) -> Image:
    """Grey more often than not, and of a face that may be only 40 pixels high."""
    if rng.random() < 0.6:
        picture = np.asarray(cv2.cvtColor(np.ascontiguousarray(picture[..., 0]), cv2.COLOR_GRAY2RGB))
    side = int(np.exp(rng.uniform(np.log(60), np.log(SIDE))))
    small = spoil(rng, np.asarray(cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)))
    return np.asarray(cv2.resize(small, (SIDE, SIDE)))


def sample(rng: Random) -> tuple[Image, Image]:
    """A crop, and the same spoilt. One in sixteen has no face."""
    if rng.random() < 1 / 16:
        clean = np.ascontiguousarray(assets.pattern(rng, SIDE)[..., :3])
        return clean, as_a_fleet_camera(rng, clean)
    index = int(rng.integers(len(portraits()["numbers"])))
    points = portraits()["landmarks"][index, LANDMARKS]
    exact, scale = crop_of(points), np.exp(rng.normal(0, 0.07))
    centre = np.linalg.solve(exact.matrix[:, :2], rng.normal(SIDE / 2, 7, 2) - exact.matrix[:, 2])
    crop = Crop.of(centre, exact.scale * scale, (SIDE, SIDE), exact.degrees + rng.normal(0, 6))
    clean = crop.picture(portrait(index), cv2.BORDER_REPLICATE)
    return clean, as_a_fleet_camera(rng, clean)


def main() -> None:
    teacher, network = FaceMesh().requires_grad_(False), FaceMesh()

    def step(rng: Random) -> Tensor:
        clean, spoilt = stacked(sample(rng) for _ in range(8))
        (wanted, is_face), (found, present) = teacher(clean), network(spoilt)
        errors = (found - wanted) * (is_face > 0)[:, None, None]
        # The gaps between the lids and between the lips matter more than where either is.
        gaps = errors[:, [2, 7, 15], 1] - errors[:, [3, 8, 16], 1]
        presence = functional.binary_cross_entropy_with_logits(present, is_face.sigmoid())
        return errors.abs().mean() + 2 * gaps.abs().mean() + 0.3 * presence

    fit("mesh", network, {network.units: 1.5e-5}, 700, step)


if __name__ == "__main__":
    main()
