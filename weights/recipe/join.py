"""Joins manifests into one: `join.py OUT.csv IN.csv...`. One that is named twice counts twice."""

import csv
import sys
from pathlib import Path

from simulator.cameras import VIEWS


def main(joined: Path, *parts: Path) -> None:
    with joined.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["driver", "label", "activity", "time_s", "rig", *VIEWS], extrasaction="ignore")
        writer.writeheader()
        for part in parts:
            writer.writerows(csv.DictReader(part.read_text().splitlines()))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
