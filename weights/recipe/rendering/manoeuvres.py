"""Renders the protocols' test manoeuvres through a front camera, each after a few seconds of driving."""

import argparse
import json
from dataclasses import dataclass

import numpy as np

from places import MANOEUVRES
from simulator.activities import busy_with, steering
from simulator.cameras import Camera
from simulator.maths import TICKS_PER_SECOND, Array, Random, drift, vector
from simulator.motion import perform
from simulator.posture import Gaze, Held, Posture, in_front

from .clips import write_video
from .eyes import LID_PER_DEGREE
from .renderer import Light
from .scene import Scene
from .stills import renderer, smaller

SEED = 12
START_S, LENGTH_S = 3.0, 4.2
# The eyes' direction to each target: degrees towards the middle of the car, and down.
TARGETS = {"side_window": (-65, 5), "console": (32, 27), "lap": (0, 45), "glove_box": (48, 30)}
# The share of a glance that the head makes.
OWL, LIZARD = 0.85, 0.25


@dataclass(frozen=True)
class Manoeuvre:
    kind: str
    target: tuple[float, float] = (0, 0)
    head_share: float = OWL
    leans: bool = False
    # Where a phone is held, between the lap at 0 and the face at 1.
    phone_height: float | None = None
    shut_s: float = 0


ALL = [
    *(Manoeuvre("owl", target) for target in TARGETS.values()),
    *(Manoeuvre("lizard", TARGETS[name], LIZARD) for name in ("console", "lap")),
    Manoeuvre("body_lean", TARGETS["glove_box"], leans=True),
    Manoeuvre("phone_in_lap", (5, 45), 0.7, phone_height=0.1),
    Manoeuvre("phone_at_wheel", (10, 22), 0.5, phone_height=0.7),
    Manoeuvre("microsleep", shut_s=1.5),
    Manoeuvre("sleep", shut_s=LENGTH_S),
]


def postures(rng: Random, scene: Scene, manoeuvre: Manoeuvre, look: Array) -> list[Posture]:
    cabin, hands = scene.cabin, steering(rng, scene.cabin)
    before = Posture(START_S, hands)
    if manoeuvre.phone_height is not None:
        phone = in_front(rng, cabin, cabin.inner_hand, manoeuvre.phone_height, Held.PHONE)
        hands = busy_with(rng, cabin, cabin.inner_hand, phone, 1)
    torso = vector(-15 * cabin.inboard, 25, -22 * cabin.inboard) * manoeuvre.leans
    head = vector(look[0], look[1], 0) * manoeuvre.head_share
    return [before, Posture(LENGTH_S, hands, Gaze.AWAY, head, torso, arrival=0.3)]


def film(number: int) -> None:
    """One person, with eyes that can be seen, through every manoeuvre."""
    if (done := MANOEUVRES / f"{number}.json").exists():
        return
    rng = np.random.default_rng([SEED, number])
    while (scene := Scene(rng, renderer())).person.sunglasses:
        pass
    camera = smaller(Camera.random(rng, scene.cabin, "front", fleet_bearing=25 * (number % 2)))
    setup, rows = scene.mount(camera, Light.random(rng, ("day", "infrared")[number % 3 == 2])), []
    side = "left" if scene.cabin.drives_on_left else "right"
    ticks, start = round((START_S + LENGTH_S) * TICKS_PER_SECOND), round(START_S * TICKS_PER_SECOND)
    for index, manoeuvre in enumerate(ALL):
        look = np.array([-scene.cabin.inboard * manoeuvre.target[0], manoeuvre.target[1]])
        motion, frames = perform(rng, scene.cabin, postures(rng, scene, manoeuvre, look), ticks), []
        for tick, wander in enumerate(2 * drift(rng, ticks, 0.5, 2)):
            # The eyes get there at once, and come back in the head as it follows.
            progress = np.clip((tick - start) / 3, 0, 1)
            turn = np.clip(look * (tick >= start) * (1 - manoeuvre.head_share * progress) + wander, -40, 40)
            is_shut = 0 <= tick - start < manoeuvre.shut_s * TICKS_PER_SECOND
            _, driver = scene.pose(motion, tick, 1 if is_shut else 0.05 + LID_PER_DEGREE * turn[1], turn)
            frames.append(scene.photograph(setup, driver)[0])
        write_video(MANOEUVRES / (file := f"{number}-{index}.mp4"), frames, TICKS_PER_SECOND, "-preset", "veryfast")
        rows.append({"file": file, "kind": manoeuvre.kind, "start_s": START_S, "driver_side": side})
    done.write_text(json.dumps(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=12)
    MANOEUVRES.mkdir(parents=True, exist_ok=True)
    for number in range(parser.parse_args().people):
        film(number)


if __name__ == "__main__":
    main()
