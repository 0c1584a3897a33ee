"""Prints how often `drivernet detect` is right about held objects and shut eyes, in the renders that were kept back."""

import argparse
from pathlib import Path

from measure import lines
from places import STILLS
from simulator.cameras import VIEWS
from training.photos import Row, renders


def detect(rows: list[Row], view: str, model: Path) -> list[tuple[Row, Row]]:
    """This camera's rows, each with what was seen in it."""
    rows = [row for row in rows if row["view"] == view]
    seen = lines("detect", "--view", view, "--model", model, *(STILLS / row["file"] for row in rows))
    return list(zip(rows, seen, strict=True))


def show(name: str, flags: list[bool]) -> None:
    print(f"{name}: {sum(flags) / len(flags):.3f} of {len(flags)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    model, rows = parser.parse_args().model, [row for row in renders(kept_back=True) if "joints" in row]
    pairs = [pair for view in VIEWS for pair in detect(rows, view, model)]

    holding = [(row, any(found["held"] for found in seen["objects"])) for row, seen in pairs]
    show("Held objects in view that are found", [found for row, found in holding if row["held_box"]])
    show("Empty-handed drivers who are given one", [found for row, found in holding if not row["held"]])
    judged = [(row["shut"], seen["eyes_shut"] > 0.5) for row, seen in pairs if seen["eyes_shut"] is not None]
    show("Shut eyes that are called shut", [called for shut, called in judged if shut])
    show("Open eyes that are called shut", [called for shut, called in judged if not shut])
    show(
        "Front pictures whose eyes are judged",
        [seen["eyes_shut"] is not None for row, seen in pairs if row["view"] == "front"],
    )


if __name__ == "__main__":
    main()
