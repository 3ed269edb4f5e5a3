"""What DICOM exports must know of the images that a scan was read from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from uqviewer.imaging.orientation import AxisOrder


class ImageReference(NamedTuple):
    class_uid: str
    instance_uid: str
    #: Counted from 1 in a multi-frame file, and None in any other.
    frame_number: int | None


@dataclass(frozen=True, eq=False)
class DicomSource:
    """It holds all that an export needs, so the files may have gone by then."""

    #: Patient, study, series and frame of reference, by DICOM keyword.
    attributes: Mapping[str, str] = field(repr=False)
    #: From the scan's axes to those of the images as they are stored.
    to_stored_order: AxisOrder
    #: One for each stored slice.
    images: tuple[ImageReference, ...] = field(repr=False)
