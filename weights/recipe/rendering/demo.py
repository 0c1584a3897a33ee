"""Renders the take-over that `drivernet demo` scores. Nothing is trained on this driver or this cabin."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from simulator.cabin import LEFT, RIGHT, Cabin
from simulator.cameras import Camera, axes_towards
from simulator.maths import TICKS_PER_SECOND, Array, vector
from simulator.motion import Motion, perform
from simulator.posture import Gaze, Hand, Held, Posture, at_rest, in_front

from .clips import film, write_video
from .meshes import Image
from .renderer import Light
from .scene import Scene, Setup
from .stills import renderer

FOLDER = Path(__file__).resolve().parents[2] / "demo"
SEED, TICKS, SIZE = 7, 70, (720, 480)


def aimed(cabin: Cabin, view: str, offset: Array, target: Array, span: float) -> Camera:
    """Mounted at an offset from the shoulders, with x towards the middle of the car."""
    position = cabin.shoulders + offset * [cabin.inboard, 1, 1]
    focal = SIZE[1] * float(np.linalg.norm(target - position)) / span
    return Camera(view, position, axes_towards(position, target, vector(0, 1, 0)), focal, SIZE)


def cameras(cabin: Cabin) -> list[Camera]:
    return [
        aimed(cabin, "front", vector(0.04, 0.2, 0.75), cabin.head - vector(0, 0.08, 0), 0.6),
        aimed(cabin, "side", vector(0.95, 0.12, 0.5), cabin.shoulders + vector(0, -0.03, 0.25), 0.9),
        aimed(cabin, "shoulder", vector(0.42, 0.36, -0.25), cabin.wheel_centre - vector(0, 0.05, 0.12), 0.8),
    ]


def scenery(size: tuple[int, int]) -> Image:
    """Hills under a sky. The demo is published, so it shows no part of anybody's photograph."""
    across, down = np.linspace(0, 2 * np.pi, size[0]), np.linspace(0, 1, size[1])[:, None, None]
    horizon = (0.42 + 0.05 * np.sin(2 * across) + 0.02 * np.sin(7 * across))[:, None]
    return np.where(down < horizon, [150, 190, 235] + down * [170, 110, 30], (1.3 - down) * [120, 160, 100]).astype(
        np.uint8
    )


def stage(seed: int) -> tuple[Scene, list[Setup], Motion]:
    rng = np.random.default_rng([0, seed])
    scene = Scene(rng, renderer())
    scene.pattern = scene.renderer.texture(np.array([[[170, 170, 170, 255]]], np.uint8))
    cabin, hand = scene.cabin, scene.cabin.inner_hand
    hands = {hand: in_front(rng, cabin, hand, 0.45, Held.PHONE), 1 - hand: at_rest(rng, cabin, 1 - hand)}
    texting = Posture(3, hands, Gaze.AWAY, vector(0, 26, 0), vector(0, 5, 0))
    looking_up = replace(texting, seconds=0.7, gaze=Gaze.ROAD, head=np.zeros(3), arrival=0.4)
    steering = Posture(4, {side: Hand(cabin.rim(grip), on_wheel=True) for side, grip in ((LEFT, 70), (RIGHT, -70))})
    light = Light.random(rng, "day")
    setups = [replace(scene.mount(camera, light), outside=scenery(SIZE)) for camera in cameras(cabin)]
    return scene, setups, perform(rng, cabin, [texting, looking_up, steering], TICKS)


def main() -> None:
    (scene, setups, motion), closure = stage(SEED), np.zeros(TICKS)
    closure[[22, 58, 59]] = 1
    for setup, frames in zip(setups, film(scene, setups, motion, closure, range(TICKS)), strict=True):
        options = ["-preset", "slow", "-crf", "26", "-fflags", "+bitexact", "-map_metadata", "-1"]
        write_video(FOLDER / f"{setup.camera.view}.mp4", frames, TICKS_PER_SECOND, *options)


if __name__ == "__main__":
    main()
