"""Fails if any of the listed packages compiles or links C: `no_c.py METADATA PACKAGES`."""

import json
import sys
from pathlib import Path

BUILD_TOOLS = {"autotools", "bindgen", "cc", "cmake", "nasm-rs", "pkg-config", "system-deps", "vcpkg"}
# These claim `links` only so that one build cannot hold two versions of them.
LINK_NOTHING = {"rayon-core"}


def main(metadata: Path, listing: Path) -> None:
    built = {tuple(line.split()[:2]) for line in listing.read_text().splitlines()}
    packages = [it for it in json.loads(metadata.read_text())["packages"] if (it["name"], f"v{it['version']}") in built]
    faults = [
        it["name"] for it in packages if it["name"] in BUILD_TOOLS or (it["links"] and it["name"] not in LINK_NOTHING)
    ]
    if faults or not packages:
        sys.exit(f"of {len(packages)} packages, these bring in C: {faults}")
    print(f"none of {len(packages)} packages compiles or links C")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
