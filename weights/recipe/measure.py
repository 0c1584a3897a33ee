"""Prints the model card's figures for rendered drivers: by group, cameras and frame rate, and by a plain rule."""

import argparse
import csv
import json
import subprocess
from itertools import combinations
from pathlib import Path
from typing import Any

from places import WORK
from simulator.cameras import VIEWS

Row = dict[str, Any]
PROGRAM = WORK.parent / "release/drivernet"


def lines(*arguments: str | Path) -> list[Row]:
    """What the program prints for these arguments, as JSON lines."""
    result = subprocess.run([PROGRAM, *arguments, "--format", "jsonl"], check=True, stdout=subprocess.PIPE)
    return list(map(json.loads, result.stdout.splitlines()))


def decide(rows: list[Row], views: tuple[str, ...], model: Path) -> list[Row]:
    """The rows, each with the decision of these cameras alone."""
    with (manifest := WORK / "measured.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["driver", "label", "time_s", "rig", *views], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    outcomes = lines("eval", manifest, "--model", model, "--cache", WORK / "cache", "--windows")
    return [{**rows[outcome["line"] - 2], **outcome} for outcome in outcomes]


def slowed(rows: list[Row], rate: int) -> list[Row]:
    """The rows, with copies of their clips that keep only this many of each second's ten frames."""
    kept = f"select='lt(mod(n*{rate},10),{rate})'"
    for clip in {row[view] for row in rows for view in VIEWS}:
        if not (copy := WORK / f"{rate}-a-second" / clip).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            options = ["-vf", kept, "-fps_mode", "passthrough", "-preset", "ultrafast", "-crf", "10"]
            subprocess.run(["ffmpeg", "-v", "error", "-i", str(WORK / clip), *options, str(copy)], check=True)
    return [row | {view: f"{rate}-a-second/{row[view]}" for view in VIEWS} for row in rows]


def by_rule(row: Row) -> Row:
    """Ready if the head faces the road, the eyes are not shut, and a hand is on the wheel."""
    ready = row["gaze"] == "road" and not row["eyes_shut"] and row["hands_on_wheel"] and row["readiness"] is not None
    return {**row, "state": "ready" if ready else "not_ready"}


def show(name: str, rows: list[Row]) -> None:
    def share(flags: list[bool]) -> str:
        return f"{sum(flags) / len(flags):.3f}"

    accuracy = share([(row["state"] == "ready") == (row["label"] == "ready") for row in rows])
    false_ready = share([row["state"] == "ready" for row in rows if row["label"] != "ready"])
    unknown, drivers = share([row["state"] == "unknown" for row in rows]), len({row["driver"] for row in rows})
    print(f"| {name} | {drivers} | {accuracy} | {false_ready} | {unknown} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    model = parser.parse_args().model
    rows = list(csv.DictReader((WORK / "unseen.csv").read_text().splitlines()))

    print("| | Drivers | Accuracy | Not ready called ready | Unknown |\n|---|--:|--:|--:|--:|")
    show("all", whole := decide(rows, VIEWS, model))
    show("a plain rule", list(map(by_rule, whole)))
    for column in ("tone", "light", "driving_side"):
        for group in sorted({row[column] for row in whole}):
            show(f"{column}: {group}", [row for row in whole if row[column] == group])
    for views in (views for count in (1, 2) for views in combinations(VIEWS, count)):
        show(" + ".join(views), decide(rows, views, model))
    for rate in (5, 3):
        show(f"{rate} frames a second", decide(slowed(rows, rate), VIEWS, model))


if __name__ == "__main__":
    main()
