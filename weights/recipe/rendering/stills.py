"""Renders single pictures with their labels, to train the detectors and the encoder."""

import argparse
import json
from dataclasses import replace
from functools import cache
from multiprocessing import Pool

import cv2
import numpy as np

from places import STILLS
from simulator.activities import script
from simulator.cameras import Camera
from simulator.maths import Random, pick
from simulator.motion import perform

from . import labels
from .renderer import Light, Renderer
from .scene import Scene

SEED = 1
CARS, MOMENTS, TICKS = 3, 4, 160
VIEWS = {"front": 2.2, "side": 5, "shoulder": 2.8}


@cache
def renderer() -> Renderer:
    return Renderer()


def smaller(camera: Camera, scale: float = 0.75) -> Camera:
    width, height = (2 * round(side * scale / 2) for side in camera.size)
    return replace(camera, focal=camera.focal * scale, size=(width, height))


def any_camera(rng: Random, scene: Scene) -> Camera:
    """Some of them closer or further than the simulator's own."""
    camera = smaller(Camera.random(rng, scene.cabin, pick(rng, VIEWS)))
    return replace(camera, focal=camera.focal * rng.uniform(0.8, 1.3 if camera.view == "shoulder" else 1.1))


def photograph(number: int) -> None:
    """One person in a few cars. Their labels are written last, so a run can carry on after an interruption."""
    if (done := STILLS / f"{number}.json").exists():
        return
    rng, rows = np.random.default_rng([SEED, number]), list[labels.Labels]()
    scene = Scene(rng, renderer())
    if rng.random() < 0.12:
        scene.seat_passenger()
    for _ in range(CARS):
        scene.refit()
        motion = perform(rng, scene.cabin, script(rng, scene.cabin, TICKS / 10), TICKS)
        # Held objects are the hardest thing to learn.
        interest = np.array([2.0 if held else 1.0 for held in motion.held]) * np.where(motion.moving, 0.4, 1)
        for tick in rng.choice(TICKS, MOMENTS, p=interest / interest.sum()):
            closure = rng.uniform(0.92, 1.03) if rng.random() < 0.3 else rng.uniform(-0.1, 0.4)
            skeleton, driver = scene.pose(motion, tick, closure)
            for _ in range(3):
                setup, empty = scene.mount(any_camera(rng, scene), Light.random(rng)), rng.random() < 0.04
                picture, parts = scene.photograph(setup, [] if empty else driver)
                row = {
                    "file": f"{number}-{len(rows)}.jpg",
                    "person": number,
                    **labels.fixtures(scene, setup.camera, parts),
                }
                if not empty:
                    row |= labels.driver(skeleton, motion, tick, setup.camera, parts)
                    row |= {"shut": closure > 0.5, "moving": bool(motion.moving[tick])}
                    row |= {"ready": bool(motion.ready_if_held[tick]), "gaze": motion.postures[tick].gaze.value}
                cv2.imwrite(str(STILLS / row["file"]), picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])
                rows.append(row)
    done.write_text(json.dumps(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=420)
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    STILLS.mkdir(parents=True, exist_ok=True)
    with Pool(arguments.processes) as pool:
        pool.map(photograph, range(arguments.people), chunksize=1)


if __name__ == "__main__":
    main()
