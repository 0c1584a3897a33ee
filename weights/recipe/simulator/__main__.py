"""Writes simulated drivers, and the manifest that `drivernet train` reads."""

import argparse
import csv
import json
from dataclasses import replace
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from .activities import DISTRACTIONS, script
from .cabin import Cabin
from .cameras import VIEWS, Camera
from .detectors import Networks, Observation, observe
from .maths import TICKS_PER_SECOND, Random, pick
from .motion import Motion, perform
from .pastimes import PASTIMES

Row = dict[str, str | float]

TICKS = 110
WINDOW = 16
PHOTOGRAPHS = 5
# The classifier of behaviours looks once in this many ticks.
LOOK_EVERY = 4
RIGS = {
    ("front",): 32.0,
    ("side",): 28,
    ("shoulder",): 5,
    ("front", "side"): 8,
    ("front", "shoulder"): 6,
    ("side", "shoulder"): 4,
    VIEWS: 27,
}


def timeline(rng: Random, motion: Motion) -> tuple[list[tuple[int, int]], list[tuple[int, bool]]]:
    """Each tick of the recording with the tick of the motion that it shows, and the labelled ticks.

    The motion comes first, and then a few of its moments again, each held like a photograph.
    """
    every = pick(rng, {1: 12, 2: 1, 3: 1})
    shown = [(tick, tick) for tick in range(0, TICKS, every)]
    labels = [(tick, bool(motion.ready[tick])) for tick in range(WINDOW + int(rng.integers(4)), TICKS - 3, 12)]
    for index, moment in enumerate(rng.choice(np.flatnonzero(~motion.moving), PHOTOGRAPHS)):
        start = TICKS + index * WINDOW
        shown += [(tick, moment) for tick in range(start, start + WINDOW, 3)]
        labels.append((start + WINDOW - 1, bool(motion.ready_if_held[moment])))
    return shown, labels


def simulate(folder: Path, seed: int, pastimes: bool, driver: int) -> list[Row]:
    rng = np.random.default_rng([seed, driver])
    cabin, networks = Cabin.random(rng), Networks.random(rng)
    cabin = cabin.with_arms(cabin.upper_arm * rng.uniform(0.78, 1.02), cabin.forearm * rng.uniform(0.88, 1.02))
    motion = perform(
        rng, cabin, script(rng, cabin, TICKS / TICKS_PER_SECOND, PASTIMES if pastimes else DISTRACTIONS), TICKS
    )
    shown, labels = timeline(rng, motion)

    rig = [f'driver_side = "{"left" if cabin.drives_on_left else "right"}"'] if rng.random() < 0.5 else []
    # A monitor soon learns a front camera's road ahead. Until then, one that is far off is past judging.
    calibrated = {"front": rng.random() < 0.6, "side": rng.random() < 0.25, "shoulder": False}
    fleet_bearing = (60 if calibrated["front"] else 28) * (rng.random() < 0.45)
    files = {"rig": f"{folder.name}/{driver}.toml"}
    # One camera sees too little of the hands to teach much about pastimes.
    views = pick(rng, RIGS | {VIEWS: 120} if pastimes else RIGS)
    classified = pick(rng, {view: 0.01 if view == "shoulder" else 1 for view in views})
    looks = {tick for tick, _ in shown if tick >= TICKS or tick % LOOK_EVERY < shown[1][0]}
    for view in views:
        camera = Camera.random(rng, cabin, view, fleet_bearing)
        # Some recorders squeeze the picture, or stretch it.
        camera = replace(camera, stretch=rng.uniform(0.6, 1.15)) if rng.random() < 0.25 else camera
        observations, (yaw, pitch, roll) = observe(rng, cabin, camera, motion, networks)
        if all(observations[moment]["driver"] == "absent" for _, moment in shown):
            return []
        lines = []
        for tick, moment in shown:
            skipped: Observation = {} if view == classified and tick in looks else {"behaviours": {}}
            before = observations[moment - 1]
            is_settled = "hands" in before and all(hand["on_wheel"] is not False for hand in before["hands"])
            if networks.behaviours and shown[1][0] == 1 and tick % 2 and tick < TICKS and is_settled:
                # The body is then looked at only at every other tick.
                skipped |= {cue: before[cue] for cue in ("pose", "wheel", "hands")}
            lines.append({"time_s": tick / TICKS_PER_SECOND, "observation": observations[moment] | skipped})
        files[view] = f"{folder.name}/{driver}-{view}.jsonl"
        (folder.parent / files[view]).write_text(
            "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
        )
        rig.append(f"[{view}]")
        if calibrated[view]:
            rig.append(f"road_ahead = {{ yaw = {yaw:.1f}, pitch = {pitch:.1f}, roll = {roll:.1f} }}")
    (folder.parent / files["rig"]).write_text("\n".join(rig) + "\n")

    name = f"{seed}-{driver}"
    return [
        {"driver": name, "label": "ready" if ready else "not_ready", "time_s": tick / TICKS_PER_SECOND, **files}
        | {"activity": motion.activity(tick) if tick < TICKS else ""}
        for tick, ready in labels
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="simulator", description=__doc__)
    parser.add_argument("manifest", type=Path, help="the CSV to write; the recordings go in a folder of its name")
    parser.add_argument("--drivers", type=int, default=1000, help="each has a cabin and cameras of their own")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pastimes", action="store_true", help="with the four uses of a tablet, and road checks")
    arguments = parser.parse_args()

    folder = arguments.manifest.with_suffix("")
    folder.mkdir(parents=True, exist_ok=True)
    with Pool() as pool, arguments.manifest.open("w", newline="") as manifest:
        writer = csv.DictWriter(manifest, ["driver", "label", "time_s", "rig", *VIEWS, "activity"])
        writer.writeheader()
        for rows in pool.imap(
            partial(simulate, folder, arguments.seed, arguments.pastimes), range(arguments.drivers), chunksize=20
        ):
            writer.writerows(rows)


if __name__ == "__main__":
    main()
