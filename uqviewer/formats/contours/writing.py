"""Writing contours, so that a file reported as done has been read back and found equal."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.context import require_dicom
from uqviewer.formats.contours.label_maps import write_label_map
from uqviewer.formats.contours.pass_through import original_holds, same_coordinates
from uqviewer.formats.contours.reading import open_contours
from uqviewer.formats.contours.regions import Region, Remarks, RoiLayer
from uqviewer.formats.contours.rtstruct_out import write_rtstruct
from uqviewer.formats.files import File
from uqviewer.formats.kinds import Format
from uqviewer.imaging.scan import Scan


def write_contours(
    path: Path, kind: Format, scan: Scan, layers: Sequence[RoiLayer], remarks: Remarks
) -> list[str]:
    """Returns notes for the user.

    An RTSTRUCT repeats a layer's `original`, unless that no longer shows the layer's mask.
    """
    if kind is not Format.NIFTI:
        require_dicom(scan.dicom)
    layers = [_with_usable_original(layer, kind, scan) for layer in layers]
    if kind is Format.SEG:
        # Importing highdicom takes longer than writing the other two.
        from uqviewer.formats.contours.seg_out import write_seg

        notes = write_seg(path, scan, layers, remarks)
    elif kind is Format.RTSTRUCT:
        notes = write_rtstruct(path, scan, layers, remarks)
    else:
        write_label_map(path, scan, layers, remarks)
        notes = []
    wrong = UQViewerError(f"{path.name} did not read back as written; export to another disk.")
    try:
        written = open_contours(File(str(path)), by_file_name=False)
        written.require_same_patient(scan)
        same = len(written.regions) == len(layers) and all(
            _reads_back(region, layer, scan)
            for region, layer in zip(written.regions, layers, strict=True)
        )
    except UQViewerError as error:
        raise wrong from error
    if not same:
        raise wrong
    return notes


def _with_usable_original(layer: RoiLayer, kind: Format, scan: Scan) -> RoiLayer:
    if layer.roi.original and not (kind is Format.RTSTRUCT and original_holds(layer, scan)):
        return RoiLayer(replace(layer.roi, original=b""), layer.patch)
    return layer


def _reads_back(region: Region, layer: RoiLayer, scan: Scan) -> bool:
    if layer.roi.original:
        return same_coordinates(layer.roi, region)
    read = region.draw(scan)
    return read.boxed == layer.patch.boxed and not (read.notes or read.doubt)
