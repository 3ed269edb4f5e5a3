"""The formats in which contours are written."""

import re
from enum import StrEnum
from pathlib import Path

from uqviewer.errors import UQViewerError

NIFTI_ENDINGS = (".nii", ".nii.gz")
OTHER_VOLUME_ENDINGS = (".gz", ".nrrd", ".nhdr", ".mha", ".mhd")


class Format(StrEnum):
    NIFTI = "nifti"
    RTSTRUCT = "rtstruct"
    SEG = "seg"

    @property
    def file_name(self) -> str:
        return "labels.nii.gz" if self is Format.NIFTI else f"{self}.dcm"

    @classmethod
    def named(cls, name: str) -> "Format":
        try:
            return cls(name.strip().lower())
        except ValueError:
            raise UQViewerError(f"There is no format {name}; use nifti, rtstruct or seg.") from None

    @classmethod
    def of(cls, path: Path, wanted: str | None = None) -> "Format":
        """The wanted format if the name suits it. Otherwise .dcm is RTSTRUCT, and seg.dcm SEG."""
        name, kind = path.name.lower(), cls.named(wanted) if wanted else None
        if name.endswith(NIFTI_ENDINGS):
            if kind in (None, cls.NIFTI):
                return cls.NIFTI
        elif kind is not cls.NIFTI and not name.endswith(OTHER_VOLUME_ENDINGS):
            if kind:
                return kind
            if name.endswith((".dcm", ".seg")):
                return cls.SEG if "seg" in re.findall("[a-z]+", name) else cls.RTSTRUCT
        raise UQViewerError(
            f"The name {path.name} does not suit {kind or 'any format'}; end it with .nii.gz or "
            ".nii for nifti, and .dcm for rtstruct or seg."
        )
