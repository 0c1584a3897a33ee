"""Renders a study like that of Yang et al. (2021), for trying the two-feed recogniser: fixed cameras, and each
participant doing each of the six activities. Nothing that is shipped learns from it."""

import argparse
import csv
from dataclasses import replace
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from simulator import pastimes
from simulator.activities import Activity, drive, rest_hands
from simulator.maths import TICKS_PER_SECOND, vector
from simulator.motion import perform

from .clips import film, write_video
from .demo import aimed, cameras, scenery
from .renderer import Light
from .scene import Scene
from .stills import renderer, smaller

# The first second is the move into the posture.
TICKS = range(10, 26)
ACTIVITIES: dict[str, Activity] = {
    "road_checking": rest_hands,
    "driving": drive,
    "reading": pastimes.read,
    "watching": pastimes.watch,
    "playing": pastimes.play,
    "questionnaire": pastimes.answer,
}


def record(folder: Path, seed: int, participant: int) -> list[list[str]]:
    rng = np.random.default_rng([seed, participant])
    scene, rows = Scene(rng, renderer()), []
    scene.cabin = replace(scene.cabin, drives_on_left=True)
    scene.refit()
    # As in the paper, the hands are seen from the roof between the seats.
    roof = aimed(scene.cabin, "shoulder", vector(0.4, 0.36, 0.15), scene.cabin.shoulders + vector(0, -0.17, 0.33), 0.55)
    feeds = [smaller(camera, 0.5) for camera in (cameras(scene.cabin)[0], roof)]
    for name, activity in ACTIVITIES.items():
        light = Light.random(rng, "day")
        setups = [replace(scene.mount(camera, light), outside=scenery(camera.size)) for camera in feeds]
        motion = perform(rng, scene.cabin, activity(rng, scene.cabin)[:1], TICKS.stop)
        files = [f"{folder.name}/{participant}-{name}-{camera.view}.mp4" for camera in feeds]
        for file, frames in zip(files, film(scene, setups, motion, np.zeros(TICKS.stop), TICKS), strict=True):
            write_video(folder.parent / file, frames, TICKS_PER_SECOND, "-preset", "veryfast", "-crf", "21")
        rows.append([str(participant), name, *files])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="the CSV to write; the recordings go in a folder of its name")
    parser.add_argument("--participants", type=int, default=60)
    parser.add_argument("--seed", type=int, default=11, help="another gives other participants")
    arguments = parser.parse_args()

    folder = arguments.manifest.with_suffix("")
    folder.mkdir(parents=True, exist_ok=True)
    with Pool() as pool, arguments.manifest.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["driver", "activity", "front", "shoulder"])
        for rows in pool.imap(partial(record, folder, arguments.seed), range(arguments.participants)):
            writer.writerows(rows)


if __name__ == "__main__":
    main()
