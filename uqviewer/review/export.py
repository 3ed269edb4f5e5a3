"""Writing masks, so that a file reported as done has been read back and found equal."""

import os
from pathlib import Path

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.formats.nifti import is_nifti, read_nifti, write_nifti
from uqviewer.formats.output import staged
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Scan
from uqviewer.triage.verdict import Verdict


def export_labels(
    path: str | os.PathLike[str],
    scan: Scan,
    labels: Labels,
    verdict: Verdict | None = None,
    overwrite: bool = False,
) -> None:
    """Write a label map as NIfTI on the scan's own grid. The verdict goes in its description."""
    path = Path(path)
    if not is_nifti(path):
        raise UQViewerError(f"{path.name} is not a NIfTI name; end it with .nii.gz or .nii.")
    with staged(path.parent, overwrite) as scratch:
        write_labels(scratch / path.name, scan, labels, verdict)


def write_labels(path: Path, scan: Scan, labels: Labels, verdict: Verdict | None) -> None:
    if labels.shape != scan.grid.shape:
        raise UQViewerError(
            f"The labels have shape {labels.shape} and the scan {scan.grid.shape}; "
            "export labels with the scan that they were drawn on."
        )
    description = "UQViewer, research use" + (f", {verdict.level}" if verdict else "")
    write_nifti(path, labels.astype(np.uint8, copy=False), scan, description)
    written = read_nifti(path)
    if not (written.grid.matches(scan.grid) and np.array_equal(written.voxels, labels)):
        raise UQViewerError(f"{path.name} did not read back as written; export to another disk.")
