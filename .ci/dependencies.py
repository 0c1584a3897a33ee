"""Fails if the default build has C or a licence that is not permissive, or the bare library has extras."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

Package = dict[str, Any]

BUILD_TOOLS = {"autotools", "bindgen", "cc", "cmake", "nasm-rs", "pkg-config", "system-deps", "vcpkg"}
# These claim `links` only so that one build cannot hold two versions of them.
LINK_NOTHING = {"rayon-core"}
PERMISSIVE = {"0BSD", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "ISC", "MIT", "Unicode-3.0", "Unlicense", "Zlib"}
# Codecs, the argument parser, and what only training needs.
EXTRAS = {"clap", "csv", "forust-ml", "image", "linuxvideo", "mp4-atom", "postcard", "rusty_h264-decoder", "rusty_h265"}


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, "--locked"], check=True, stdout=subprocess.PIPE, text=True).stdout


def built(packages: list[Package], *options: str) -> list[Package]:
    listing = cargo("tree", "--edges", "normal,build", "--prefix", "none", "--format", "{p}", *options)
    names = {tuple(line.split()[:2]) for line in listing.splitlines()}
    return [package for package in packages if (package["name"], f"v{package['version']}") in names]


def has_c(package: Package) -> bool:
    return package["name"] in BUILD_TOOLS or bool(package["links"] and package["name"] not in LINK_NOTHING)


def is_permissive(package: Package) -> bool:
    if not package["license"]:
        return "Apache License" in Path(package["manifest_path"]).with_name(package["license_file"]).read_text()
    return all(PERMISSIVE & set(re.split(r"[ /()]", choices)) for choices in package["license"].split(" AND "))


def main() -> None:
    packages = json.loads(cargo("metadata", "--format-version", "1", "--all-features"))["packages"]
    usual, bare, every = (built(packages, *options) for options in ([], ["--no-default-features"], ["--all-features"]))
    faults = [f"{package['name']} brings in C" for package in usual if has_c(package)]
    faults += [f"{package['name']} is under {package['license']}" for package in every if not is_permissive(package)]
    faults += [f"{package['name']} is in the bare library" for package in bare if package["name"] in EXTRAS]
    if faults or not bare:
        sys.exit("\n".join(faults) or "no package was listed")
    print(f"{len(usual)} packages by default, {len(bare)} in the bare library, and {len(every)} with every feature")


if __name__ == "__main__":
    main()
