"""A scan and its structures, resampled to transverse for systems that take no tilted contours.

The images become a new series in the same frame of reference, so nothing moves in the patient.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.context import (
    PRODUCT,
    SERIES_NUMBER,
    item,
    join_study,
    new_series,
    references_to_files,
    require_dicom,
    shortened,
    write_file,
)
from uqviewer.formats.contours.pass_through import original_is_on_images
from uqviewer.formats.contours.regions import NOTHING, Patch, Remarks, RoiLayer
from uqviewer.formats.contours.writing import write_contours
from uqviewer.formats.kinds import Format
from uqviewer.formats.output import staged
from uqviewer.formats.study import open_study
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.boxes import box_grid, carried_box, is_empty
from uqviewer.imaging.grid import CORNERS, Grid
from uqviewer.imaging.provenance import DicomSource
from uqviewer.imaging.scan import Scan

IMAGE_NAME, IMAGE_NAMES = "transverse-{:04}.dcm", "transverse-[0-9][0-9][0-9][0-9].dcm"
# Thick slices that cross the scan's own would add steps to each outline.
THICKEST_SLICE_MM = 1.5
#: What an MR image must say of its sequence, and what is written if the scan does not.
SEQUENCE_DEFAULTS = {
    "ScanningSequence": "RM",
    "SequenceVariant": "NONE",
    **dict.fromkeys(("ScanOptions", "MRAcquisitionType", "EchoTime", "RepetitionTime"), ""),
    **dict.fromkeys(("EchoTrainLength", "MagneticFieldStrength", "PatientPosition"), ""),
}
NOTED_CHANGE = 0.02
LARGEST_STORED = 2**16 - 1


def export_transverse(
    folder: Path, scan: Scan, layers: Sequence[RoiLayer], remarks: Remarks, overwrite: bool = False
) -> list[str]:
    """Write the images and their RTSTRUCT, all or none. Returns notes for the user."""
    with staged(folder, overwrite, transverse_files(folder)) as scratch:
        return write_transverse(scratch, scan, layers, remarks)


def transverse_files(folder: Path) -> list[str]:
    """What an earlier export left there, which must go with the rest when it is replaced."""
    return [Format.RTSTRUCT.file_name, *(path.name for path in folder.glob(IMAGE_NAMES))]


def require_resamplable(scan: Scan) -> DicomSource:
    source = require_dicom(scan.dicom)
    if source.attributes["Modality"] != "MR":
        raise UQViewerError("The transverse export writes MR images; open an MR series.")
    return source


def write_transverse(
    folder: Path, scan: Scan, layers: Sequence[RoiLayer], remarks: Remarks
) -> list[str]:
    """Into a new or empty folder. Everything is read back, as in any export."""
    from uqviewer.imaging.reslicing import reslice

    source, grid = require_resamplable(scan), transverse_grid(scan.grid)
    folder.mkdir(exist_ok=True)
    lowest = min(0.0, float(scan.voxels.min()))
    voxels = reslice(scan.voxels, scan.grid, grid, outside=lowest)
    step = _write_images(folder, voxels, grid, scan, source)
    written = open_study(folder).series[0].load()
    if not (written.grid.matches(grid) and np.allclose(written.voxels, voxels, atol=step)):
        raise UQViewerError("The images did not read back as written; export to another disk.")

    resampled, notes = [], []
    for roi, patch in layers:
        moved = _resampled(patch, scan.grid, written.grid)
        if roi.original and not original_is_on_images(roi, written):
            roi = replace(roi, original=b"")
        resampled.append(RoiLayer(roi, moved))
        before_ml = patch.boxed.count * scan.grid.voxel_ml
        after_ml = moved.boxed.count * grid.voxel_ml
        if abs(after_ml - before_ml) > NOTED_CHANGE * before_ml:
            notes.append(f"Resampling took {roi.title} from {before_ml:.3g} to {after_ml:.3g} ml.")
    if remarks.approval:
        notes.append(
            "The resampled contours are not those that were approved, so they leave unapproved."
        )
    path = folder / Format.RTSTRUCT.file_name
    unapproved = remarks._replace(approval=None)
    return notes + write_contours(path, Format.RTSTRUCT, written, resampled, unapproved)


def transverse_grid(grid: Grid) -> Grid:
    """Along the patient's axes, with square pixels, and large enough to hold all of `grid`."""
    pixel_mm = round(min(grid.spacing_mm[1:]), 3)
    slice_mm = round(grid.spacing_mm[0] / np.ceil(grid.spacing_mm[0] / THICKEST_SLICE_MM - 0.01), 3)
    steps_mm = np.array([pixel_mm, pixel_mm, slice_mm])
    corners_mm = grid.to_patient_mm(CORNERS * grid.shape - 0.5)
    low_mm, high_mm = corners_mm.min(axis=0), corners_mm.max(axis=0)
    counts = np.ceil((high_mm - low_mm) / steps_mm - 0.01).astype(int)
    affine = np.eye(4)
    affine[:3, :3] = np.diag(steps_mm)[:, ::-1]
    affine[:3, 3] = ((low_mm + high_mm - (counts - 1) * steps_mm) / 2).round(3)
    return Grid.from_affine(tuple(counts[::-1]), affine)


def _resampled(patch: Patch, grid: Grid, onto: Grid) -> Patch:
    """The voxels where the interpolated mask is highest, as many as keep its volume.

    A fixed level of one half would shrink every small or thin structure.
    """
    from uqviewer.imaging.reslicing import reslice

    if is_empty(patch.box):
        return NOTHING
    box = carried_box(patch.box, np.linalg.solve(onto.affine, grid.affine), onto.shape)
    padded = box_grid(grid, patch.box).part((-1, -1, -1), np.add(patch.mask.shape, 2))
    shares = reslice(np.pad(patch.mask, 1), padded, box_grid(onto, box))
    count = max(1, round(patch.boxed.count * grid.voxel_ml / onto.voxel_ml))
    touched = shares[shares > 0]
    level = np.sort(touched)[-min(count, len(touched))] if len(touched) else 1
    return Patch.of(shares >= level, box)


def _write_images(
    folder: Path, voxels: Array, grid: Grid, scan: Scan, source: DicomSource
) -> float:
    """Returns the difference in value that one stored step makes."""
    intercept = float(np.floor(min(0.0, float(voxels.min()))))
    span = float(voxels.max()) - intercept
    # Whole steps need no rescaling, which some systems ignore in MR.
    is_plain = intercept == 0 and 255 <= span <= LARGEST_STORED
    slope = 1.0 if is_plain else float(f"{max(span, 1e-6) / (LARGEST_STORED - 1):.6g}")
    dataset = _shared_attributes(grid, scan, source)
    if not is_plain:
        dataset.RescaleSlope, dataset.RescaleIntercept = f"{slope:.6g}", f"{intercept:.0f}"
    for index, plane in enumerate(voxels):
        stored = np.rint((plane - intercept) / slope).clip(0, LARGEST_STORED).astype(np.uint16)
        dataset.set_pixel_data(stored, "MONOCHROME2", 16)
        dataset.SOPInstanceUID, dataset.InstanceNumber = generate_uid(None), index + 1
        position_mm = grid.to_patient_mm((index, 0, 0))
        dataset.ImagePositionPatient = [f"{value:.3f}" for value in position_mm]
        dataset.SliceLocation = dataset.ImagePositionPatient[2]
        write_file(dataset, folder / IMAGE_NAME.format(index + 1), ExplicitVRLittleEndian)
    return slope


def _shared_attributes(grid: Grid, scan: Scan, source: DicomSource) -> Dataset:
    title = shortened(f"{PRODUCT} transverse {scan.identity.description}", 64)
    dataset = new_series(title, SERIES_NUMBER + 1)
    for keyword, default in SEQUENCE_DEFAULTS.items():
        setattr(dataset, keyword, source.attributes.get(keyword) or default)
    if "IR" in dataset.ScanningSequence:
        dataset.InversionTime = source.attributes.get("InversionTime", "")
    if source.attributes["LossyImageCompression"] == "01":
        dataset.LossyImageCompression = "01"
    dataset.update(
        item(
            SOPClassUID=MRImageStorage,
            Modality="MR",
            ImageType=["DERIVED", "SECONDARY", "MPR"],
            BodyPartExamined="PELVIS",
            DerivationDescription="Resampled to transverse by linear interpolation",
            SourceImageSequence=references_to_files(source.images),
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            PixelSpacing=[f"{value:.3f}" for value in grid.spacing_mm[1:]],
            SliceThickness=f"{grid.spacing_mm[0]:.3f}",
        )
    )
    join_study(dataset, source)
    return dataset
