"""A posture that a driver holds for a while, and the places that their hands can be."""

from dataclasses import dataclass, field
from enum import Enum, IntEnum

import numpy as np

from .cabin import Cabin, outward
from .maths import Array, Random, pick, vector


class Gaze(IntEnum):
    ROAD = 0
    MIRROR = 1
    AWAY = 2


class Held(Enum):
    PHONE = "phone"
    TABLET = "tablet"
    DRINK = "drink"
    BOOK = "book"


@dataclass(frozen=True)
class Hand:
    # In the cabin, or from the middle of the head if it moves with that.
    place: Array
    follows_head: bool = False
    on_wheel: bool = False
    holds: Held | None = None
    # How far it moves to and fro each way, and how many times a second.
    fidget: tuple[float, float, float] = (0, 0, 0)
    tempo: float = 0


@dataclass(frozen=True)
class Posture:
    seconds: float
    hands: dict[int, Hand]
    gaze: Gaze = Gaze.ROAD
    # Yaw, pitch and roll in degrees: the head's from the road ahead, the torso's from sitting back.
    head: Array = field(default_factory=lambda: np.zeros(3))
    torso: Array = field(default_factory=lambda: np.zeros(3))
    # Out of position, or with a hand that is busy though it holds nothing.
    occupied: bool = False
    # How long the move into it takes.
    arrival: float = 0.7
    activity: str = ""


def on_wheel(rng: Random, cabin: Cabin, hand: int) -> Hand:
    grip = pick(rng, {90: 4, 55: 4, 15: 1.5, 125: 1.2, 165: 0.3}) + rng.normal(0, 10)
    return Hand(cabin.rim(outward(hand) * grip), on_wheel=True)


def at_rest(rng: Random, cabin: Cabin, hand: int) -> Hand:
    """In the lap, on the gear lever or an armrest, or along the door."""
    side = outward(hand)
    lap = vector(side * rng.uniform(0.02, 0.18), rng.uniform(0.06, 0.13), rng.uniform(0.12, 0.33))
    lever = vector(side * rng.uniform(0.28, 0.4), rng.uniform(0.06, 0.22), rng.uniform(0.22, 0.45))
    sill = vector(side * rng.uniform(0.3, 0.38), rng.uniform(0.2, 0.42), rng.uniform(0.2, 0.4))
    return Hand(lap if rng.random() < 0.45 else lever if hand == cabin.inner_hand else sill)


def in_front(rng: Random, cabin: Cabin, hand: int, height: float, holds: Held | None) -> Hand:
    """Between the lap, at a height of 0, and the face, at 1."""
    low, high = vector(0, 0.16, 0.2), cabin.shoulders + vector(0, 0.04, 0.34)
    offset = vector(outward(hand) * rng.uniform(0, 0.16), 0, rng.normal(0, 0.04))
    return Hand(low + height * (high - low) + offset, holds=holds)


def at_head(rng: Random, hand: int, x: float, y: float, z: float, holds: Held | None) -> Hand:
    return Hand(vector(outward(hand) * x, y, z) + rng.normal(0, 0.018, 3), follows_head=True, holds=holds)
