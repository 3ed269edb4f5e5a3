"""Reading a stack's voxels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels.decoders.base import get_decoder
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.formats.dicom.headers import Frame
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.orientation import AxisOrder
from uqviewer.imaging.scan import Identity, Scan


def damaged_message(path: Path) -> str:
    return f"The file {path} is truncated or damaged; copy or export the series again."


def read_scan(frames: Sequence[Frame], grid: Grid, identity: Identity) -> Scan:
    voxels = np.empty(grid.shape, np.float32)
    by_file = defaultdict(list)
    for position, frame in enumerate(frames):
        by_file[frame.path].append((position, frame))
    for path, wanted in by_file.items():
        pixels = _read_pixels(path, wanted[0][1].instance_uid, grid)
        for position, frame in wanted:
            voxels[position] = pixels[frame.index] * np.float32(frame.slope) + frame.intercept
    scan = Scan.from_array(voxels, grid, identity, frames[0].acquisition)
    # A series has no file order of its own to keep, so its exports are transverse.
    return replace(scan, to_file_order=AxisOrder())


def _read_pixels(path: Path, instance_uid: str, grid: Grid) -> Array:
    try:
        dataset = pydicom.dcmread(path, force=True)
        if str(dataset.get("SOPInstanceUID") or "") != instance_uid:
            raise UQViewerError(f"The file {path} changed after it was listed; open it again.")
        if "TransferSyntaxUID" not in dataset.file_meta:
            implicit, _ = dataset.original_encoding
            syntax = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
            dataset.file_meta.TransferSyntaxUID = syntax
        _require_decoder(dataset.file_meta.TransferSyntaxUID, path)
        return dataset.pixel_array.reshape(-1, *grid.shape[1:])
    except UQViewerError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise UQViewerError(f"Cannot read {path} ({os_reason(error)}); check the path.") from error
    except Exception as error:
        raise UQViewerError(damaged_message(path)) from error


def _require_decoder(syntax: UID, path: Path) -> None:
    try:
        available = get_decoder(syntax).is_available
    except NotImplementedError:
        available = False
    if not available:
        raise UQViewerError(
            f"The file {path} is compressed as {syntax.name}, which cannot be decoded here; "
            "export the series uncompressed."
        )
