"""Prints how `drivernet detect` does on eyes that no network learnt from: by group, and the error of its gaze."""

import argparse
import csv
import json
from pathlib import Path

import cv2
import numpy as np

from measure import Row, lines
from places import FACES, SOURCES, WORK
from simulator.maths import Array, rotation
from training.eyewear import eyewear
from training.mesh import portrait, portraits
from training.photos import KEPT_BACK

MARGIN = 64
OPEN_BLINK = 0.4


def detect(files: list[Path], model: Path) -> list[Row]:
    return lines("detect", "--view", "front", "--model", model, *files)


def padded(index: int) -> Path:
    """FairFace is cut closer than any camera shows a face."""
    if not (path := WORK / f"val/{index}.png").exists():
        path.parent.mkdir(exist_ok=True)
        cv2.imwrite(str(path), np.pad(portrait(index, "val")[..., ::-1], [(MARGIN, MARGIN)] * 2 + [(0, 0)]))
    return path


def show_error(name: str, pairs: list[tuple[Row | None, Array]]) -> None:
    """The angles between directions that were found and unit vectors."""
    found = [(rotation(seen["yaw"], seen["pitch"], 0)[:, 2], wanted) for seen, wanted in pairs if seen]
    errors = np.degrees(np.arccos(np.clip([own @ wanted for own, wanted in found], -1, 1)))
    print(f"{name}: mean {errors.mean():.1f}, median {np.median(errors):.1f} degrees, in {len(found)} of {len(pairs)}")


def real_faces(model: Path) -> None:
    labels = portraits("val")
    seen = detect([padded(index) for index in range(len(labels["numbers"]))], model)
    rows = {row["file"]: row for row in csv.DictReader((SOURCES / "fairface/fairface_label_val.csv").open())}
    about = [rows[f"val/{number}.jpg"] for number in labels["numbers"]]
    # The teacher says whose eyes are open. It may have a bias of its own, so the last column is of every face.
    is_open = labels["blinks"].mean(axis=1) < OPEN_BLINK
    is_shut = np.array([(found["eyes_shut"] or 0) > 0.5 for found in seen])
    worn = eyewear("val", list(range(len(seen))))
    for groups in ([row["race"] for row in about], [row["gender"] for row in about], worn):
        for group in sorted(set(groups)):
            own = np.array(groups) == group
            print(
                f"| {group} | {own[is_open].sum()} | {is_shut[own & is_open].mean():.3f} | {is_shut[own].mean():.3f} |"
            )
    dark = [found for found, name in zip(seen, worn, strict=True) if name == "sunglasses"]
    print(f"Eyes are judged behind {sum(found['eyes_shut'] is not None for found in dark)} of {len(dark)} sunglasses")

    across = labels["landmarks"][:, 263] - labels["landmarks"][:, 33]
    taught = rotation(0, 0, -np.degrees(np.arctan2(across[:, 1], across[:, 0]))) @ labels["gazes"][..., None]
    for name in ("gaze", "head"):
        pairs = [(found[name] if found["gaze"] else None, own[:, 0]) for found, own in zip(seen, taught, strict=True)]
        show_error(f"The {name} against the teacher's gaze", pairs)


def rendered_faces(model: Path) -> None:
    paths = (path for path in sorted(FACES.glob("*.json")) if int(path.stem) % KEPT_BACK == 0)
    rows = [row for path in paths for row in json.loads(path.read_text()) if not row["shut"] and not row["sunglasses"]]
    seen = detect([FACES / row["file"] for row in rows], model)
    for name in ("gaze", "head"):
        pairs = [(it[name] if it["gaze"] else None, np.array(row["gaze"])) for it, row in zip(seen, rows, strict=True)]
        show_error(f"The {name} against the rendered gaze", pairs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    real_faces(parser.parse_args().model)
    rendered_faces(parser.parse_args().model)
