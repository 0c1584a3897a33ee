"""Where cameras are mounted, and how they project."""

from dataclasses import dataclass

import numpy as np

from .cabin import Cabin
from .maths import Array, Random, pick, rotation, turn, unit, vector

VIEWS = ("front", "side", "shoulder")


def axes_towards(position: Array, target: Array, up: Array) -> Array:
    """The picture's right, its up, and the way back to the camera, as rows."""
    back = unit(position - target)
    right = unit(np.cross(up, back))
    return np.stack([right, np.cross(back, right), back], axis=-2)


@dataclass(frozen=True)
class Camera:
    view: str
    position: Array
    axes: Array
    focal: float
    size: tuple[int, int]
    # A pixel's height over its width.
    stretch: float = 1

    @staticmethod
    def random(rng: Random, cabin: Cabin, view: str, fleet_bearing: float = 0) -> "Camera":
        """Bearings are from straight ahead of the driver towards the middle of the car.

        A front camera with a `fleet_bearing` is on the dashboard or a pillar, up to that far to either side,
        and a side camera is then low.
        """
        size = pick(rng, {(720, 480): 3, (854, 480): 3, (640, 480): 2, (480, 854): float(view == "front")})
        if view == "front":
            bearing = rng.normal(0, 6) if rng.random() < 0.55 else rng.uniform(-20, 35)
            elevation, distance = np.clip(rng.normal(-2, 9), -25, 22), rng.uniform(0.45, 1.0)
            # From a face that fills the picture to the whole front of the cabin.
            span = np.exp(rng.uniform(np.log(0.3), np.log(1.3)))
            if fleet_bearing:
                bearing, elevation = rng.uniform(-1, 1) * fleet_bearing, rng.uniform(-38, 8)
                span = rng.uniform(0.4, 0.9)
            anchor, target = cabin.head, cabin.head - vector(0, rng.uniform(0, 0.25) * span, 0)
        elif view == "side":
            bearing = rng.uniform(40, 100) if rng.random() < 0.75 else -rng.uniform(50, 100)
            elevation, distance, span = rng.uniform(-10, 25), rng.uniform(0.75, 1.5), rng.uniform(0.7, 1.6)
            if fleet_bearing:
                elevation = rng.uniform(-30, 10)
            anchor = cabin.shoulders + vector(0, 0, 0.1)
            target = cabin.shoulders + vector(0, rng.uniform(-0.12, 0.1), rng.uniform(0.1, 0.4))
        else:
            bearing = rng.uniform(115, 165)
            elevation, distance, span = rng.uniform(5, 45), rng.uniform(0.45, 0.9), rng.uniform(0.65, 1.3)
            anchor, target = cabin.shoulders, cabin.wheel_centre + vector(0.06 * cabin.inboard, 0, -0.1)

        position = anchor + turn(rotation(-cabin.inboard * bearing, -elevation, 0), vector(0, 0, distance))
        target = target + span * rng.normal(0, 0.05, 3)
        axes = rotation(0, 0, rng.normal(0, 4)) @ axes_towards(position, target, vector(0, 1, 0))
        return Camera(view, position, axes, min(size) * float(np.linalg.norm(target - position)) / span, size)

    def pixels_per_metre(self, points: Array) -> Array:
        return np.asarray(self.focal / np.maximum((self.position - points) @ self.axes[2], 0.08))

    def project(self, points: Array) -> Array:
        flat = ((points - self.position) @ self.axes.T)[..., :2] * [self.stretch, -1]
        return np.asarray(flat * self.pixels_per_metre(points)[..., None] + np.array(self.size) / 2)

    def orientation(self, centre: Array, head: Array) -> Array:
        """A head's rotation as a crop around it shows it: relative to the line of sight."""
        return np.asarray(axes_towards(self.position, centre, self.axes[1]) @ head)
