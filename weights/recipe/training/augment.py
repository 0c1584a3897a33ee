"""Cropping, and spoiling pictures as cameras do."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from rendering import assets
from rendering.meshes import Image
from simulator.maths import Array, Random

NOISE = np.random.default_rng(0).normal(0, 1, (440, 400, 3)).astype(np.float32)


@dataclass(frozen=True)
class Crop:
    """Takes `centre` to the middle of a picture of this `size`."""

    matrix: Array
    size: tuple[int, int]
    scale: float
    mirrored: bool
    degrees: float

    @staticmethod
    def of(
        centre: ArrayLike, scale: float, size: tuple[int, int], degrees: float = 0, mirrored: bool = False
    ) -> "Crop":
        sin, cos = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
        linear = scale * np.array([[cos, sin], [-sin, cos]]) * [-1 if mirrored else 1, 1]
        return Crop(np.column_stack([linear, np.array(size) / 2 - linear @ centre]), size, scale, mirrored, degrees)

    @staticmethod
    def random(rng: Random, centre: ArrayLike, scale: float, size: tuple[int, int], turn: float = 8) -> "Crop":
        return Crop.of(centre, scale, size, rng.normal(0, turn), rng.random() < 0.5)

    def points(self, points: ArrayLike) -> Array:
        return np.asarray(np.asarray(points) @ self.matrix[:, :2].T + self.matrix[:, 2])

    def box(self, box: ArrayLike) -> Array:
        """As its centre, width and height."""
        corners = np.reshape(box, (2, 2))
        return np.concatenate([self.points(corners.mean(axis=0)), self.scale * (corners[1] - corners[0])])

    def picture(self, picture: Image, border: int = cv2.BORDER_CONSTANT) -> Image:
        # OpenCV counts from the middle of the first pixel, and labels from its corner.
        matrix = np.column_stack([self.matrix[:, :2], self.points(np.full(2, 0.5)) - 0.5])
        return np.asarray(cv2.warpAffine(picture, matrix, self.size, borderMode=border))

    def spoilt(self, rng: Random, picture: Image) -> Image:
        """What lies outside the picture stays black, as it is when the crate crops."""
        inside = self.picture(np.ones(picture.shape[:2], np.uint8))
        # Portraits are cut so close that they would always have a black border.
        inside[:] |= picture.shape[:2] == (224, 224) and rng.random() < 0.8
        return np.asarray(cv2.copyTo(spoil(rng, self.picture(picture, cv2.BORDER_REPLICATE)), inside))


def centre_and_size(box: ArrayLike) -> tuple[Array, float]:
    corners = np.reshape(box, (2, 2))
    return corners.mean(axis=0), float((corners[1] - corners[0]).max())


def spoil(rng: Random, picture: Image) -> Image:
    size = picture.shape[1::-1]
    if rng.random() < 0.5:
        # Uneven light and reflections, which renders lack.
        mottle = cv2.resize(assets.pattern(rng, 64)[..., :3], size)
        shaded = cv2.multiply(picture, cv2.addWeighted(mottle, 0.5, mottle, 0, 100), scale=1 / 160)
        picture = shaded if rng.random() < 0.6 else cv2.addWeighted(picture, 0.9, mottle, rng.uniform(0, 0.18), 0)
    saturation = 0 if rng.random() < 0.15 else rng.uniform(0.5, 1.4)
    picture = cv2.transform(picture, saturation * np.eye(3) + (1 - saturation) / 3)
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.25))
    gains = np.exp(rng.normal(0, 0.22) + rng.normal(0, 0.05 * saturation, 3))
    picture = cv2.LUT(picture, np.clip(255 * levels * gains + rng.normal(0, 7), 0, 255).astype(np.uint8)[:, None])
    if rng.random() < 0.5:
        blurred, sharpness = cv2.GaussianBlur(picture, (5, 5), rng.uniform(0.5, 1.2)), rng.uniform(-0.1, 2)
        picture = cv2.addWeighted(picture, sharpness, blurred, 1 - sharpness, 0)
    if rng.random() < 0.5:
        top, left = rng.integers(100, size=2)
        noise = NOISE[top : top + size[1], left : left + size[0]]
        picture = cv2.addWeighted(picture, 1, noise, rng.uniform(1, 7), 0, dtype=cv2.CV_8U)
    return picture


def occlude(rng: Random, picture: Image, side: float) -> Image:
    """Pastes a piece of another photograph, of up to this side."""
    width, height = (side * rng.uniform(0.3, 1, 2)).astype(int) + 2
    top, left = rng.integers(picture.shape[0] - height), rng.integers(picture.shape[1] - width)
    picture[top : top + height, left : left + width] = cv2.resize(assets.pattern(rng, 32)[..., :3], (width, height))
    return picture
