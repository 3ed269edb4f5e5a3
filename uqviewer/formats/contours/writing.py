"""Writing contours, so that a file reported as done has been read back and found equal."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.label_maps import write_label_map
from uqviewer.formats.contours.reading import open_contours
from uqviewer.formats.contours.regions import Layer, Remarks
from uqviewer.formats.contours.rtstruct_out import write_rtstruct
from uqviewer.formats.files import File
from uqviewer.formats.kinds import Format
from uqviewer.imaging.scan import Scan


def write_contours(
    path: Path, kind: Format, scan: Scan, layers: Sequence[Layer], remarks: Remarks
) -> None:
    if kind is Format.SEG:
        # Importing highdicom takes longer than writing the other two.
        from uqviewer.formats.contours.seg_out import write_seg

        write_seg(path, scan, layers, remarks)
    elif kind is Format.RTSTRUCT:
        write_rtstruct(path, scan, layers, remarks)
    else:
        write_label_map(path, scan, layers, remarks)
    wrong = UQViewerError(f"{path.name} did not read back as written; export to another disk.")
    try:
        written = open_contours(File(str(path)))
        patches = written.patches(scan, written.regions)
    except UQViewerError as error:
        raise wrong from error
    if len(patches) != len(layers) or not all(
        read.box == meant.box and np.array_equal(read.mask, meant.mask) and not read.notes
        for read, (_, meant) in zip(patches, layers, strict=True)
    ):
        raise wrong
