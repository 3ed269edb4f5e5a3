"""Reading a dose: an RTDOSE, or a volume in gray as NIfTI, NRRD or MetaImage."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from uqviewer.errors import UQViewerError
from uqviewer.formats.dicom.pixels import plain_errors, stored_frame
from uqviewer.formats.dicom.values import (
    PREAMBLE_BYTES,
    identity_of,
    number,
    numbers,
    parse,
    read_dataset,
    starts_like_dicom,
    text,
)
from uqviewer.formats.files import File, is_zip
from uqviewer.formats.study import file_volumes, is_volume_file, open_study
from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.counting import printable
from uqviewer.imaging.dose import Dose
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Identity

#: The Dose Summation Types that are less than a whole plan, in words.
PARTS_OF_A_PLAN = {
    "BEAM": "one beam or some of the beams",
    "BEAM_SESSION": "one beam in one session",
    "CONTROL_POINT": "part of one beam",
    "FRACTION_SESSION": "one session",
    "BRACHY": "one brachytherapy set-up",
    "BRACHY_SESSION": "one brachytherapy session",
    "RECORD": "a treatment record",
}
TRANSVERSE = (1, 0, 0, 0, 1, 0)
ROUNDING_MM = 0.05
# No external beam plan gives more, so a volume file with higher values has some other unit.
HIGHEST_PLAUSIBLE_GY = 300
# Resampling with splines leaves slightly negative values. A difference of doses has larger ones.
NEGATIVE_SHARE = 0.05


class DoseFile(NamedTuple):
    """An RTDOSE, known by its header."""

    file: File
    title: str
    uid: str
    identity: Identity
    frame_uid: str
    whole_plan: bool


def open_dose(source: str | os.PathLike[str] | File) -> Dose:
    """A dose file, or a folder or zip that holds the RTDOSE of one plan."""
    file = source if isinstance(source, File) else _find(Path(source))
    if is_volume_file(file.name):
        return _read_volume(file)
    with plain_errors(file):
        if text(_header(file), "Modality") != "RTDOSE":
            raise UQViewerError(
                f"{file.name} holds no dose; choose an RTDOSE, or a dose as NIfTI or NRRD."
            )
        return _read_rtdose(read_dataset(file), file)


def describe_dose(file: File) -> DoseFile:
    header = _header(file)
    return DoseFile(
        file,
        _title(header, file),
        text(header, "SOPInstanceUID"),
        identity_of(header),
        text(header, "FrameOfReferenceUID"),
        text(header, "DoseSummationType") not in PARTS_OF_A_PLAN and "Rows" in header,
    )


def plan_doses(found: Sequence[DoseFile]) -> list[DoseFile]:
    """Those of whole plans, if there are any. A copy counts once."""
    distinct = list({each.uid or each.file.path: each for each in found}.values())
    return [each for each in distinct if each.whole_plan] or distinct


def _title(header: Dataset, file: File) -> str:
    identity = identity_of(header)
    name = identity.description or text(header, "DoseComment") or file.name
    return printable(", ".join(filter(None, [name, identity.acquired])))


def _header(file: File) -> Dataset:
    """Empty if the file is not DICOM."""
    with plain_errors(file), file.open() as stream:
        if not starts_like_dicom(stream.read(PREAMBLE_BYTES)):
            return Dataset()
        stream.seek(0)
        return parse(stream, stop_before_pixels=True)


def _find(path: Path) -> File:
    with plain_errors(file := File(str(path))):
        if not (path.is_dir() or is_zip(path)):
            return file
    found = [each.file for each in plan_doses([*map(describe_dose, open_study(path).dose_files)])]
    if len(found) != 1:
        names = ", ".join(each.name for each in found[:10]) or "none"
        raise UQViewerError(f"{path} must hold the RTDOSE of one plan, and has {names}; name one.")
    return found[0]


def _read_volume(file: File) -> Dose:
    first, *others = file_volumes(file)
    if others:
        raise UQViewerError(f"{file.name} holds several volumes; save the dose alone.")
    source = first.usable_source()
    planes = list(source.planes(range(source.grid.shape[0])))
    values = _checked(np.array(planes, np.float32), file)
    in_gray = bool(values.max() <= HIGHEST_PLAUSIBLE_GY)
    remark = (
        "The dose file names no unit, so its values are taken as gray."
        if in_gray
        else f"The dose reaches {values.max():.0f}, so its unit is not gray. It counts as relative."
    )
    return Dose(values, source.grid, printable(file.name), in_gray, remarks=(remark,))


def _read_rtdose(dataset: Dataset, file: File) -> Dose:
    if "Rows" not in dataset and "DVHSequence" not in dataset:
        raise EOFError("the file ends before its dose grid")
    frames = int(number(dataset.get("NumberOfFrames")) or 1)
    if frames < 2:
        raise UQViewerError(f"{file.name} holds no dose volume; export the plan's 3D dose.")
    if text(dataset, "DoseType") == "ERROR":
        raise UQViewerError(f"{file.name} holds a difference of doses; export the plan's dose.")
    scaling = number(dataset.get("DoseGridScaling"))
    if scaling is None or not 0 < scaling < math.inf:
        raise UQViewerError(f"{file.name} has no valid Dose Grid Scaling; export it again.")
    grid, offsets_mm = _geometry(dataset, frames, file)
    values = np.empty((frames, *grid.shape[1:]), np.float32)
    for index, plane in enumerate(values):
        plane[:] = stored_frame(dataset, index, file) * scaling
    values = _evenly_spaced(_checked(values, file), offsets_mm, grid.shape[0])

    in_gray = text(dataset, "DoseUnits").upper() == "GY"
    part = PARTS_OF_A_PLAN.get(text(dataset, "DoseSummationType"))
    remarks = (
        part and f"This is the dose of {part}, not of the whole plan.",
        not in_gray and "The dose is in relative units, not in gray.",
        text(dataset, "DoseType") == "EFFECTIVE" and "The dose is weighted by biological effect.",
    )
    return Dose(
        values,
        grid,
        printable(file.name),
        in_gray,
        whole_plan=not part,
        remarks=tuple(remark for remark in remarks if isinstance(remark, str)),
        title=_title(dataset, file),
        uid=text(dataset, "SOPInstanceUID"),
        identity=identity_of(dataset),
        frame_uid=text(dataset, "FrameOfReferenceUID"),
    )


def _geometry(dataset: Dataset, frames: int, file: File) -> tuple[Grid, Array]:
    """An evenly spaced grid over the frames, and how far each frame lies from the first."""
    origin = numbers(dataset.get("ImagePositionPatient"), 3)
    orientation = numbers(dataset.get("ImageOrientationPatient"), 6)
    spacing = numbers(dataset.get("PixelSpacing"), 2)
    offsets = numbers(dataset.get("GridFrameOffsetVector"), frames)
    if not (origin and orientation and spacing and offsets) or min(spacing) <= 0:
        raise UQViewerError(
            f"{file.name} does not say where each dose plane lies; export it again."
        )
    # PS3.3 C.8.8.3.2: offsets start at 0, or are the z coordinates of untilted transverse planes.
    transverse = np.allclose(orientation, TRANSVERSE, atol=1e-4)
    absolute = transverse and abs(offsets[0] - origin[2]) <= ROUNDING_MM
    offsets_mm = np.subtract(offsets, offsets[0])
    gaps_mm = np.diff(offsets_mm) * np.sign(offsets_mm[-1])
    if not (absolute or abs(offsets[0]) <= ROUNDING_MM) or not gaps_mm.min() > ROUNDING_MM:
        raise UQViewerError(
            f"The Grid Frame Offset Vector of {file.name} is out of order or disagrees with its "
            "position, so the dose cannot be placed; export it again."
        )
    even = np.abs(offsets_mm - np.linspace(0, offsets_mm[-1], frames)).max() <= ROUNDING_MM
    count = frames if even else round(gaps_mm.sum() / gaps_mm.min()) + 1
    across, down = np.reshape(orientation, (2, 3))
    slice_step = np.cross(across, down) * offsets_mm[-1] / (count - 1)
    affine = np.column_stack([slice_step, down * spacing[0], across * spacing[1], origin])
    return Grid.from_affine((count, dataset.Rows, dataset.Columns), affine), np.abs(offsets_mm)


def _evenly_spaced(values: Floats, offsets_mm: Array, count: int) -> Floats:
    wanted_mm = np.linspace(0, offsets_mm[-1], count)
    if count == len(values) and np.abs(wanted_mm - offsets_mm).max() <= ROUNDING_MM:
        return values
    places = np.interp(wanted_mm, offsets_mm, range(len(values)))
    below = places.astype(int).clip(max=len(values) - 2)
    share = (places - below).astype(np.float32)[:, None, None]
    return np.asarray(values[below] * (1 - share) + values[below + 1] * share)


def _checked(values: Floats, file: File) -> Floats:
    lowest, highest = values.min(), values.max()
    if not np.isfinite([lowest, highest]).all():
        raise UQViewerError(f"{file.name} holds values that are not finite; export it again.")
    if highest <= 0 or lowest < -NEGATIVE_SHARE * highest:
        raise UQViewerError(
            f"The values in {file.name} are zero or negative; choose a plan's dose."
        )
    return values.clip(min=0, out=values)
