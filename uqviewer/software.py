"""Which software is running."""

import hashlib
import sys
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

#: The libraries that could move a contour or a figure.
LIBRARIES = ("torch", "monai", "numpy", "scipy", "SimpleITK", "pydicom", "nibabel", "imagecodecs")


@cache
def software_version() -> str:
    return version("uqviewer")


@cache
def software_sha256() -> str:
    """Changes with the engine's code or its libraries, even where the version number does not."""
    # A desktop bundle keeps the code inside its executable.
    frozen = getattr(sys, "frozen", False)
    code = [Path(sys.executable)] if frozen else sorted(Path(__file__).parent.rglob("*.py"))
    digest = hashlib.sha256(repr([software_version(), *map(_version_of, LIBRARIES)]).encode())
    for file in code:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def _version_of(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:
        return ""
