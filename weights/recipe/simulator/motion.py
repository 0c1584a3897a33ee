"""From a script of postures to a moving body, and whether it is ready.

A driver is ready when all of these hold, and have for half a second:

- they look at the road, or at a mirror, and have spent no more than a second of the last 1.6 off it;
- at least one hand is on the wheel, and neither holds or is busy with anything;
- they sit in a driving position.
"""

from dataclasses import dataclass

import numpy as np

from .cabin import LEFT, RIGHT, Cabin, outward
from .maths import TICKS_PER_SECOND, Array, Flags, Random, drift, recent, rotation, turn, unit, vector
from .posture import Gaze, Held, Posture

# COCO's order: the nose, then the left and right of each pair.
EYE, EAR, SHOULDER, ELBOW, WRIST, HIP, KNEE, ANKLE = range(1, 17, 2)
FACE_POINTS = np.array([[0, -0.02, 0.115], [0.033, 0.02, 0.085], [-0.033, 0.02, 0.085], [0.075, 0, 0], [-0.075, 0, 0]])
WRIST_TO_PALM = 0.08


@dataclass(frozen=True)
class Motion:
    joints: Array  # ticks, 17, 3
    palms: Array  # ticks, 2, 3
    head_centre: Array
    head_rotation: Array
    torso_rotation: Array
    postures: list[Posture]
    # For each tick, which hand holds what.
    held: list[tuple[int, Held] | None]
    ready: Flags
    # The label of a photograph of the tick, which counts as that posture being held.
    ready_if_held: Flags
    # Whether the tick is in the middle of a move, where a photograph has no clear label.
    moving: Flags

    def activity(self, tick: int) -> str:
        """What the driver has been doing for a second, or half of that for a glance. Empty if it is not clear."""
        name = self.postures[tick].activity
        lately = self.postures[max(tick - (4 if name == "road_checking" else 9), 0) : tick]
        return name if all(posture.activity == name for posture in lately) else ""


def bend(shoulder: Array, palm: Array, upper: float, lower: float, side: float) -> tuple[Array, Array]:
    """The elbow, and the palm as near to its goal as the arm reaches."""
    along = unit(palm - shoulder)
    reach = np.clip(np.linalg.norm(palm - shoulder, axis=-1, keepdims=True), 0.12, 0.99 * (upper + lower))
    hang = vector(0.45 * side, -1, 0.1)
    across = unit(hang - along * (along @ hang)[:, None])
    to_elbow = np.clip((reach**2 + upper**2 - lower**2) / (2 * reach), -upper, upper)
    return shoulder + along * to_elbow + across * np.sqrt(upper**2 - to_elbow**2), shoulder + along * reach


def perform(rng: Random, cabin: Cabin, postures: list[Posture], ticks: int) -> Motion:
    times = np.arange(ticks) / TICKS_PER_SECOND
    starts = np.cumsum([0] + [posture.seconds for posture in postures[:-1]])
    current = np.searchsorted(starts, times, side="right") - 1
    before = np.maximum(current - 1, 0)
    arrivals = np.array([min(posture.arrival, posture.seconds) for posture in postures])
    progress = np.clip((times - starts[current]) / arrivals[current], 0, 1)
    eased = (progress**2 * (3 - 2 * progress))[:, None]

    def blend(values: list[Array]) -> Array:
        table = np.array(values)
        return np.asarray(table[before] * (1 - eased) + table[current] * eased)

    lean = blend([posture.torso for posture in postures]) + drift(rng, ticks, 2, 3) + vector(0, -cabin.recline, 0)
    look = (
        blend([posture.head for posture in postures]) + cabin.habit + vector(2.5, 1.5, 1.5) * drift(rng, ticks, 1.2, 3)
    )
    torso, head = rotation(*lean.T), rotation(*look.T)
    neck = turn(torso, vector(0, cabin.torso, 0))
    head_centre = neck + turn(torso, vector(0, cabin.neck, 0.04)) + turn(head, vector(0, 0.1, 0.02))

    joints, palms = np.zeros((ticks, 17, 3)), np.zeros((ticks, 2, 3))
    joints[:, :5] = head_centre[:, None] + turn(head[:, None], cabin.head_scale * FACE_POINTS)
    for hand in (LEFT, RIGHT):
        side = outward(hand)
        places = np.array([posture.hands[hand].place for posture in postures])
        follows = np.array([posture.hands[hand].follows_head for posture in postures])
        ends = [
            np.where(follows[at, None], head_centre + turn(head, places[at]), places[at]) for at in (before, current)
        ]
        goal = ends[0] * (1 - eased) + ends[1] * eased + 0.008 * drift(rng, ticks, 0.8, 3)
        fidgets, tempos = (
            np.array([getattr(it.hands[hand], name) for it in postures])[current] for name in ("fidget", "tempo")
        )
        goal += eased * fidgets * np.sin(2 * np.pi * (tempos * times)[:, None] * [1, 0.7, 1.3] + hand * np.pi)
        shoulder = neck + turn(torso, vector(side * cabin.half_shoulders, 0, 0))
        elbow, palms[:, hand] = bend(shoulder, goal, cabin.upper_arm, cabin.forearm + WRIST_TO_PALM, side)
        joints[:, SHOULDER + hand], joints[:, ELBOW + hand] = shoulder, elbow
        joints[:, WRIST + hand] = palms[:, hand] - WRIST_TO_PALM * unit(palms[:, hand] - elbow)
        for joint, place in ((HIP, (0.1, 0, 0)), (KNEE, (0.14, 0.1, 0.42)), (ANKLE, (0.12, -0.18, 0.75))):
            joints[:, joint + hand] = vector(*place) * vector(side, 1, 1)

    # A posture counts from half way into the move to it.
    shown = [postures[index] for index in np.where(progress >= 0.5, current, before)]
    held = [next(((hand, it.holds) for hand, it in posture.hands.items() if it.holds), None) for posture in shown]
    gaze = np.array([posture.gaze for posture in shown])
    steers = np.array([any(hand.on_wheel for hand in posture.hands.values()) for posture in shown])
    busy = np.array([posture.occupied or holding is not None for posture, holding in zip(shown, held, strict=True)])
    unfit = busy | ~steers | (gaze == Gaze.AWAY)
    ready = (recent(unfit, 0.5) == 0) & (recent(gaze != Gaze.ROAD, 1.6) <= TICKS_PER_SECOND)
    return Motion(
        joints, palms, head_centre, head, torso, shown, held, ready, ~unfit & (gaze == Gaze.ROAD), progress < 1
    )
