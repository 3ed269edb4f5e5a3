"""The header of an NRRD file."""

import re
from itertools import takewhile

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.formats.files import File
from uqviewer.formats.raster import (
    Raster,
    data_files,
    grid_with,
    header_lines,
    reading,
    require_volumes,
    unoriented,
)
from uqviewer.imaging.arrays import Array

#: What takes each anatomical space to LPS. The others, such as 3D-right-handed, name no side.
SPACES = {
    **dict.fromkeys(("left-posterior-superior", "lps", "lpst"), (1, 1, 1)),
    **dict.fromkeys(("right-anterior-superior", "ras", "rast"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las", "last"), (1, -1, 1)),
}
MM_PER_UNIT = {"": 1, "mm": 1, "cm": 10, "m": 1000, "um": 1e-3, "µm": 1e-3, "microns": 1e-3}
ENCODINGS = {
    **{"raw": "raw", "hex": "hex", "gzip": "deflate", "gz": "deflate"},
    **dict.fromkeys(("bzip2", "bz2"), "bzip2"),
    **dict.fromkeys(("ascii", "text", "txt"), "text"),
}
INTEGER_BYTES = {
    **dict.fromkeys(("char", "int8"), 1),
    **dict.fromkeys(("short", "short int", "int16"), 2),
    **dict.fromkeys(("int", "int32"), 4),
    **dict.fromkeys(("longlong", "long long", "long long int", "int64"), 8),
}


def read_nrrd_header(file: File) -> Raster:
    """Raises KeyError for a missing field, and ValueError for one that makes no sense."""
    fields: dict[str, str] = {}
    own_fields: dict[str, str] = {}
    with reading(file) as stream:
        lines = header_lines(stream)
        if not next(lines, "").startswith("NRRD"):
            raise UQViewerError(f"{file.name} does not start as an NRRD file does; check its name.")
        detached = []
        for line in takewhile(bool, lines):
            if parts := re.fullmatch(r"([^#].*?):([= ])(.*)", line):
                if parts[2] == "=":
                    own_fields[parts[1]] = parts[3]
                    continue
                name = parts[1].lower().replace(" ", "")
                fields[name] = parts[3].strip()
                if name == "datafile":
                    detached = data_files(file, fields[name], lines)
        start = stream.tell()

    sizes = tuple(map(int, fields["sizes"].split()))
    space = fields.get("space", "").lower().removesuffix("-time")
    most = 4 if fields.get("space", "").lower().endswith(("time", "st")) else 3
    if space not in SPACES:
        raise unoriented(file, f"its space is {space[:40]}" if space else "no anatomical space")
    if "spacedirections" not in fields:
        raise unoriented(file, "no space directions")
    units = re.findall(r'"(.*?)"', fields.get("spaceunits", ""))[:3] or [""]
    if not set(units) <= set(MM_PER_UNIT):
        raise ValueError(f"the unknown unit {units[0]}")
    to_lps_mm = np.multiply(SPACES[space], [MM_PER_UNIT[unit] for unit in units])
    steps_mm = _vectors(fields["spacedirections"], most) * to_lps_mm
    if len(steps_mm) != len(sizes):
        raise ValueError("sizes and space directions that differ in number")
    spatial = tuple(map(int, np.flatnonzero(steps_mm.any(axis=1))))
    require_volumes(file, sizes, spatial)
    if "complex" in fields.get("kinds", ""):
        raise UQViewerError(f"{file.name} holds complex values; open a magnitude image.")
    (origin_mm,) = _vectors(fields.get("spaceorigin", "none"), most) * to_lps_mm
    if (encoding := fields["encoding"].lower()) not in ENCODINGS:
        raise ValueError(f"the unknown encoding {encoding}")
    return Raster(
        grid_with([sizes[axis] for axis in spatial], steps_mm[list(spatial)], origin_mm),
        sizes,
        spatial,
        _dtype(fields["type"].lower()).newbyteorder(">" if fields.get("endian") == "big" else "<"),
        ENCODINGS[encoding],
        tuple((each, 0) for each in detached) or ((file, start),),
        own_fields,
        int(fields.get("lineskip", 0)),
        int(fields.get("byteskip", 0)),
    )


def _vectors(listed: str, most: int) -> Array:
    """Less any time component. An axis that is not in space gets zeros."""
    found = re.findall(r"\((.*?)\)|none", listed)
    if any(each.count(",") >= most for each in found):
        raise ValueError("a position with too many commas, as decimal commas give")
    vectors = [each.split(",")[:3] if each else [0, 0, 0] for each in found]
    return np.array(vectors, float).reshape(len(found), 3)


def _dtype(name: str) -> np.dtype[np.generic]:
    if name in ("float", "double"):
        return np.dtype("f4" if name == "float" else "f8")
    size = INTEGER_BYTES.get(re.sub(r"^(unsigned |signed |u)|_t$", "", name))
    if not size:
        raise ValueError(f"the unknown type {name}")
    return np.dtype(f"{'u' if name.startswith('u') else 'i'}{size}")
