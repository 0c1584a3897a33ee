"""One driver's build, and the cabin around them."""

from dataclasses import dataclass, replace

import numpy as np

from .maths import Array, Random, rotation, turn, vector

LEFT, RIGHT = 0, 1


def outward(hand: int) -> float:
    """The sign of x on a hand's own side."""
    return 1.0 if hand == LEFT else -1.0


@dataclass(frozen=True)
class Cabin:
    drives_on_left: bool
    torso: float
    neck: float
    half_shoulders: float
    upper_arm: float
    forearm: float
    head_scale: float
    recline: float
    # How this driver holds their head while they watch the road: yaw, pitch and roll.
    habit: Array
    wheel_centre: Array
    wheel_radius: float
    wheel_tilt: float

    @staticmethod
    def random(rng: Random) -> "Cabin":
        size = rng.normal(1, 0.06)
        torso, recline = 0.49 * size * rng.normal(1, 0.04), rng.uniform(4, 28)
        shoulders = turn(rotation(0, -recline, 0), vector(0, torso, 0))
        return Cabin(
            drives_on_left=rng.random() < 0.65,
            torso=torso,
            neck=rng.uniform(0.06, 0.13),
            half_shoulders=size * rng.uniform(0.15, 0.2),
            upper_arm=0.29 * size * rng.normal(1, 0.05),
            forearm=0.26 * size * rng.normal(1, 0.05),
            head_scale=rng.normal(1, 0.05),
            recline=recline,
            habit=rng.normal(0, [2.5, 2.5, 2.5]),
            wheel_centre=shoulders
            + size * vector(rng.normal(0, 0.01), rng.uniform(-0.21, -0.04), rng.uniform(0.42, 0.6)),
            wheel_radius=rng.uniform(0.165, 0.195),
            wheel_tilt=rng.uniform(15, 35),
        )

    def with_arms(self, upper_arm: float, forearm: float) -> "Cabin":
        """A driver with shorter arms sits nearer the wheel."""
        nearer = vector(0, 0, 0.8 * (self.upper_arm + self.forearm - upper_arm - forearm))
        return replace(self, upper_arm=upper_arm, forearm=forearm, wheel_centre=self.wheel_centre - nearer)

    @property
    def inboard(self) -> float:
        """The sign of x towards the middle of the car."""
        return -1.0 if self.drives_on_left else 1.0

    @property
    def inner_hand(self) -> int:
        return RIGHT if self.drives_on_left else LEFT

    @property
    def shoulders(self) -> Array:
        """Their middle, while the driver sits back."""
        return turn(rotation(0, -self.recline, 0), vector(0, self.torso, 0))

    @property
    def head(self) -> Array:
        return self.shoulders + vector(0, self.neck + 0.1, 0.04)

    def rim(self, degrees: float) -> Array:
        """A point of the wheel, from the top towards the driver's left."""
        angle = np.radians(degrees)
        spoke = self.wheel_radius * vector(np.sin(angle), np.cos(angle), 0)
        return self.wheel_centre + turn(rotation(0, self.wheel_tilt, 0), spoke)
