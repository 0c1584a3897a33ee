"""Where the recipe keeps what it downloads and makes."""

from pathlib import Path

WORK = Path(__file__).resolve().parents[2] / "target/recipe"
SOURCES = WORK / "sources"
STILLS = WORK / "stills"
FACES = WORK / "faces"
MANOEUVRES = WORK / "manoeuvres"
TRAINED = WORK / "trained"
FACE_LANDMARKER = "mesh/examples/face_landmarker/ios/FaceLandmarker/face_landmarker.task"


def scenes() -> list[Path]:
    """Everyday photographs, for backgrounds and textures."""
    return sorted((SOURCES / "scenes/data/stimuli").glob("*.jpg"))
