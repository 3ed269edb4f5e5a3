"""The header of a MetaImage file."""

import re

import numpy as np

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

TYPES = {
    **{"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"},
    **{"UCHAR": "u1", "USHORT": "u2", "UINT": "u4", "ULONG": "u4", "ULONG_LONG": "u8"},
    **{"FLOAT": "f4", "DOUBLE": "f8"},
}
#: MetaImage names the side that each axis starts from, so this is LPS.
UNTURNED = "RAI"


def read_metaimage_header(file: File) -> Raster:
    """Raises KeyError for a missing field, and ValueError for one that makes no sense."""
    fields: dict[str, str] = {}
    with reading(file) as stream:
        lines = header_lines(stream)
        for line in lines:
            name, _, value = map(str.strip, line.partition("="))
            fields[name] = value
            if name == "ElementDataFile":
                break
        entry, start = fields["ElementDataFile"], stream.tell()
        detached = [] if entry.upper() == "LOCAL" else data_files(file, entry, lines)

    def is_set(*names: str) -> bool:
        return any(fields.get(name, "").lower() in ("true", "1") for name in names)

    shape = tuple(map(int, fields["DimSize"].split()))
    sizes = (int(fields.get("ElementNumberOfChannels", 1)), *shape)
    spatial = tuple(range(1, len(sizes)))[:3]
    require_volumes(file, sizes, spatial)
    spacing_mm = _numbers(fields, "ElementSpacing", "ElementSize")
    if spacing_mm is None:
        raise unoriented(file, "no ElementSpacing")
    origin_mm = _numbers(fields, "Offset", "Position", "Origin")
    steps_mm = _directions(file, fields, len(shape)) * spacing_mm[:3, None]
    kind = fields["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")
    if kind not in TYPES:
        raise ValueError(f"the unknown type {kind}")
    order = ">" if is_set("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    encoding = "text" if "BinaryData" in fields and not is_set("BinaryData") else "raw"
    skipped = int(fields.get("HeaderSize", 0))
    return Raster(
        grid_with(shape[:3], steps_mm, np.zeros(3) if origin_mm is None else origin_mm[:3]),
        sizes,
        spatial,
        np.dtype(order + TYPES[kind]),
        "deflate" if is_set("CompressedData") else encoding,
        tuple((each, max(skipped, 0)) for each in detached) or ((file, max(skipped, start)),),
        fields,
        skipped_bytes=min(skipped, 0),
    )


def _directions(file: File, fields: dict[str, str], rank: int) -> Array:
    """One row for each axis. Writers often leave RAI or ??? beside a matrix that says more."""
    matrix = _numbers(fields, "TransformMatrix", "Rotation", "Orientation")
    sides = fields.get("AnatomicalOrientation", "")[:3].upper()
    if matrix is None and sides != UNTURNED:
        raise unoriented(file, "no TransformMatrix")
    directions = np.eye(3) if matrix is None else matrix.reshape(rank, rank)[:3, :3]
    says_turned = re.fullmatch("[RLAPSI]{3}", sides) and sides != UNTURNED
    if says_turned and np.allclose(directions, np.eye(3)):
        raise unoriented(file, f"its TransformMatrix says {UNTURNED}, and its other field {sides}")
    return directions


def _numbers(fields: dict[str, str], *names: str) -> Array | None:
    """The first of the fields that is there. The format has several names for each."""
    found = [fields[name] for name in names if fields.get(name)]
    return np.array(found[0].replace(",", ".").split(), float) if found else None
