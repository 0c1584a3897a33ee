"""Renders drivers through three synchronised cameras, and the manifest that `drivernet train` and `eval` read."""

import argparse
import csv
import json
import subprocess
from dataclasses import dataclass
from functools import partial
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from simulator.activities import DISTRACTIONS, script
from simulator.cameras import VIEWS, Camera
from simulator.maths import TICKS_PER_SECOND, Array, Random, recent
from simulator.motion import Motion, perform
from simulator.pastimes import PASTIMES

from .meshes import Image
from .renderer import Light
from .scene import Scene, Setup
from .stills import renderer, smaller

Row = dict[str, Any]
SCRIPT_TICKS, CLIP_TICKS, FIRST_LABEL, LAST_LABEL = 240, 30, 17, 28


def eyelids(rng: Random, ticks: int) -> Array:
    """How far the eyes are shut at each tick: blinks, and now and then a doze."""
    closure = np.full(ticks, rng.uniform(-0.1, 0.3))
    for start in rng.integers(ticks, size=ticks // 35):
        closure[start : start + rng.integers(1, 4)] = 1
    if rng.random() < 0.3:
        start = rng.integers(ticks)
        closure[start : start + 35] = 1
    return closure


def film(scene: Scene, setups: list[Setup], motion: Motion, closure: Array, ticks: range) -> list[list[Image]]:
    """Each camera's frames, with the scenery going by."""
    frames: list[list[Image]] = [[] for _ in setups]
    for tick in ticks:
        _, driver = scene.pose(motion, tick, closure[tick])
        for setup, own in zip(setups, frames, strict=True):
            setup.outside[:] = np.roll(setup.outside, 3 * ticks.step, axis=1)
            own.append(scene.photograph(setup, driver)[0])
    return frames


def write_video(path: Path, frames: list[Image], rate: float, *options: str) -> None:
    height, width, _ = frames[0].shape
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", str(rate), "-i", "-"]
    command = ["ffmpeg", "-v", "error", "-y", *source, "-pix_fmt", "yuv420p", "-threads", "1", *options, str(path)]
    subprocess.run(command, input=np.stack(frames).tobytes(), check=True)


@dataclass(frozen=True)
class Order:
    folder: Path
    seed: int
    # Of each driver, each with the cameras mounted anew.
    photographs: int
    clip_drivers: int
    # A clip has a frame at every so many ticks.
    every: int
    # Labelled in each clip.
    windows: int


def record(order: Order, number: int) -> list[Row]:
    """One driver's rows. They are saved last, so a run can carry on after an interruption."""
    rng, name = np.random.default_rng([order.seed, number]), f"{order.seed}-{number}"
    if (done := order.folder / f"{name}.json").exists():
        return list(json.loads(done.read_text()))
    scene, rows = Scene(rng, renderer()), []
    if has_passenger := rng.random() < 0.1:
        scene.seat_passenger()
    side = "left" if scene.cabin.drives_on_left else "right"
    says_side = has_passenger or rng.random() < 0.5
    (order.folder / f"{name}.toml").write_text(f'driver_side = "{side}"\n' if says_side else "[front]\n")
    postures = script(
        rng,
        scene.cabin,
        SCRIPT_TICKS / TICKS_PER_SECOND,
        PASTIMES if number % 2 and number < order.clip_drivers else DISTRACTIONS,
    )
    motion = perform(rng, scene.cabin, postures, SCRIPT_TICKS)
    closure = eyelids(rng, SCRIPT_TICKS)

    def mount() -> list[Setup]:
        light = Light.random(rng)
        return [scene.mount(smaller(Camera.random(rng, scene.cabin, view)), light) for view in VIEWS]

    def add(files: list[str], setups: list[Setup], ready: bool, **more: Any) -> None:
        groups = {"tone": scene.person.tone, "light": setups[0].light.kind, "driving_side": side}
        cameras = {view: f"{order.folder.name}/{file}" for view, file in zip(VIEWS, files, strict=True)}
        label = "ready" if ready else "not_ready"
        rows.append(
            {"driver": name, "label": label, "rig": f"{order.folder.name}/{name}.toml", **cameras, **groups, **more}
        )

    if number < order.clip_drivers:
        start, setups, files = (
            int(rng.integers(SCRIPT_TICKS - CLIP_TICKS)),
            mount(),
            [f"{name}-{view}.mp4" for view in VIEWS],
        )
        for file, frames in zip(
            files, film(scene, setups, motion, closure, range(start, start + CLIP_TICKS, order.every)), strict=True
        ):
            write_video(
                order.folder / file, frames, TICKS_PER_SECOND / order.every, "-preset", "veryfast", "-crf", "21"
            )
        ready = motion.ready & (recent(closure > 0.5, 1) < TICKS_PER_SECOND)
        for tick in np.ceil(np.linspace(FIRST_LABEL, LAST_LABEL, order.windows)).astype(int).tolist():
            add(
                files,
                setups,
                ready[start + tick],
                time_s=tick / TICKS_PER_SECOND,
                activity=motion.activity(start + tick),
            )
        (order.folder / f"{name}.ready").write_text(
            json.dumps(motion.ready[start : start + CLIP_TICKS : order.every].tolist())
        )
    for index, tick in enumerate(rng.choice(np.flatnonzero(~motion.moving), order.photographs)):
        setups, files = mount(), [f"{name}-{index}-{view}.jpg" for view in VIEWS]
        for file, (frame,) in zip(
            files, film(scene, setups, motion, closure.clip(max=0.3), range(tick, tick + 1)), strict=True
        ):
            cv2.imwrite(str(order.folder / file), frame[..., ::-1])
        add(files, setups, motion.ready_if_held[tick])
    done.write_text(json.dumps(rows))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="the CSV to write; the recordings go in a folder of its name")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--drivers", type=int, required=True)
    parser.add_argument("--clips", type=int, required=True, help="how many of the drivers are filmed")
    parser.add_argument("--every", type=int, default=1, help="ticks from one frame of a clip to the next")
    parser.add_argument("--windows", type=int, default=3, help="how many moments of a clip are labelled")
    parser.add_argument("--photographs", type=int, default=0, help="of each driver")
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()

    folder = arguments.manifest.with_suffix("")
    order = Order(folder, arguments.seed, arguments.photographs, arguments.clips, arguments.every, arguments.windows)
    order.folder.mkdir(parents=True, exist_ok=True)
    with Pool(arguments.processes) as pool, arguments.manifest.open("w", newline="") as file:
        writer = csv.DictWriter(
            file, ["driver", "label", "time_s", "rig", *VIEWS, "activity", "tone", "light", "driving_side"]
        )
        writer.writeheader()
        for rows in pool.imap(partial(record, order), range(arguments.drivers)):
            writer.writerows(rows)


if __name__ == "__main__":
    main()
