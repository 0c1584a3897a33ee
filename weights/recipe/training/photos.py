"""The labelled pictures: our renders, and real photographs."""

import csv
import json
from functools import cache
from typing import Any

import cv2
import numpy as np
from scipy.io import loadmat

from places import SOURCES, STILLS, WORK
from rendering.meshes import Image
from simulator.maths import Random

Row = dict[str, Any]
# One rendered person in this many is kept back to measure on.
KEPT_BACK = 20
# LSP's joints for COCO's, from the shoulders down.
LSP_JOINTS = [9, 8, 10, 7, 11, 6, 3, 2, 4, 1, 5, 0]


def one_of(rng: Random, rows: list[Row]) -> Row:
    return rows[rng.integers(len(rows))]


def read(row: Row) -> Image:
    return np.asarray(cv2.imread(str((STILLS if "person" in row else SOURCES) / row["file"]), cv2.IMREAD_COLOR_RGB))


@cache
def renders(kept_back: bool = False) -> list[Row]:
    paths = [path for path in sorted(STILLS.glob("*.json")) if (int(path.stem) % KEPT_BACK == 0) == kept_back]
    return [row for path in paths for row in json.loads(path.read_text())]


@cache
def taught_people() -> list[Row]:
    """Everyday photographs with MediaPipe's joints and hands. A joint that it doubts is unknown: -1."""
    rows = []
    for row in json.loads((WORK / "people.json").read_text()):
        joints = np.array(row["joints"])
        middle, neck = joints[:5, :2].mean(axis=0), joints[5:7, :2].mean(axis=0)
        size = max(0.8 * np.linalg.norm(middle - neck), 1.25 * np.linalg.norm(joints[3, :2] - joints[4, :2]))
        joints[:, 2] = np.where(joints[:, 2] > 0.8, 1, -1)
        if size > 24 and (joints[5:11, 2] > 0).sum() >= 4:
            rows.append({**row, "joints": joints, "face": [*(middle - size / 2), *(middle + size / 2)]})
    return rows


@cache
def athletes() -> list[Row]:
    """Those of the extended LSP set who are upright. Their faces have no labels."""
    rows = []
    for number, labelled in enumerate(loadmat(SOURCES / "lsp/joints.mat")["joints"].transpose(2, 0, 1), 1):
        neck, top, hips = labelled[12, :2], labelled[13, :2], labelled[2:4, :2].mean(axis=0)
        size, (across, down) = float(np.linalg.norm(top - neck)), hips - neck
        if labelled[[2, 3, 8, 9, 12, 13], 2].all() and down > 1.2 * abs(across) and top[1] < neck[1] and size > 18:
            joints = np.vstack([np.zeros((5, 3)), labelled[LSP_JOINTS]])
            joints[:, 2] = 2 * joints[:, 2] - 1
            middle = 0.5 * (neck + top)
            face = [*(middle - 0.38 * size), *(middle + 0.38 * size)]
            rows.append({"file": f"lsp/images/im{number:05}.jpg", "joints": joints, "face": face})
    return rows


@cache
def portraits() -> list[Row]:
    """FairFace, with MediaPipe's face box and eyelids."""
    return list(json.loads((WORK / "faces.json").read_text()))


@cache
def pointing() -> list[Row]:
    """People 1 to 7 of Pointing'04. The rest are for testing only."""
    with (SOURCES / "pointing04/labels.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if int(row["person"]) <= 7]
    return [
        {"file": f"pointing04/{row['file']}", "pan": int(row["pan_deg"]), "tilt": int(row["tilt_deg"])} for row in rows
    ]
