"""Renders faces from close by, each with its exact gaze and closure, to train and measure the eye network."""

import argparse
import json
from dataclasses import replace

import cv2
import numpy as np

from places import FACES
from simulator.activities import steering
from simulator.cameras import Camera, axes_towards
from simulator.maths import Array, Random, rotation, rounded, turn, vector
from simulator.motion import perform
from simulator.posture import Posture

from .renderer import Light, backdrop
from .scene import Scene, Setup
from .stills import renderer

SEED = 11
# They are drawn at twice their size, as lashes are thinner than a pixel.
SIDE, POSES, CAMERAS = 448, 8, 3
# The lids follow the eyes down: by this share of their travel for each degree.
LID_PER_DEGREE = 0.013


def lids(rng: Random, gaze: Array) -> float:
    """How far the lids of an eye that is open have come down."""
    return float(rng.uniform(-0.1, 0.25) + LID_PER_DEGREE * gaze[1])


def close_up(rng: Random, centre: Array, head: Array) -> Camera:
    """From anywhere that shows the eyes, and more often from below, where a dashboard is."""
    way = turn(head @ rotation(rng.uniform(-60, 60), rng.normal(4, 17), 0), vector(0, 0, 0.7))
    return Camera("front", centre + way, axes_towards(centre + way, centre, vector(0, 1, 0)), 900, (SIDE, SIDE))


def photograph(number: int) -> None:
    if (done := FACES / f"{number}.json").exists():
        return
    rng, rows = np.random.default_rng([SEED, number]), list[dict[str, object]]()
    scene = Scene(rng, renderer())
    motion = perform(rng, scene.cabin, [Posture(1, steering(rng, scene.cabin))], 1)
    for _ in range(POSES):
        gaze, shut = np.clip(rng.normal([0, 4], [17, 13]), [-38, -22], [38, 33]), rng.random() < 0.2
        skeleton, driver = scene.pose(motion, 0, rng.uniform(0.95, 1.03) if shut else lids(rng, gaze), gaze)
        head = skeleton.turns["head"]
        centre = skeleton.carry("head", np.mean([centre for centre, _ in scene.person.eyes], axis=0))
        for _ in range(CAMERAS):
            camera, light = close_up(rng, centre, head), Light.random(rng)
            camera = replace(camera, focal=camera.focal * rng.uniform(0.9, 1.1))
            picture, _ = scene.photograph(Setup(camera, light, backdrop(rng, camera.size, light), []), driver)
            picture = np.asarray(cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
            cv2.imwrite(str(FACES / (file := f"{number}-{len(rows)}.jpg")), picture[..., ::-1])
            face = camera.project(skeleton.carry("head", scene.person.points[scene.person.face[::8]]))
            rows.append(
                {
                    "file": file,
                    "face": rounded(np.concatenate([face.min(axis=0), face.max(axis=0)]) / 2, 1),
                    "gaze": rounded(camera.axes @ head @ rotation(gaze[0], gaze[1], 0)[:, 2], 4),
                    "head": rounded(camera.axes @ head[:, 2], 4),
                    "shut": shut,
                    "sunglasses": scene.person.sunglasses,
                }
            )
    done.write_text(json.dumps(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=300)
    FACES.mkdir(parents=True, exist_ok=True)
    for number in range(parser.parse_args().people):
        photograph(number)


if __name__ == "__main__":
    main()
