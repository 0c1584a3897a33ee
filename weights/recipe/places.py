"""Where the recipe keeps what it downloads and makes."""

from pathlib import Path

WORK = Path(__file__).resolve().parents[2] / "target/recipe"
SOURCES = WORK / "sources"
STILLS = WORK / "stills"
TRAINED = WORK / "trained"


def scenes() -> list[Path]:
    """Everyday photographs, for backgrounds and textures."""
    return sorted((SOURCES / "scenes/data/stimuli").glob("*.jpg"))
