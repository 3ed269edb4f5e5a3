"""Contours, whichever format they come from or go to."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array, Labels, Mask
from uqviewer.imaging.boxes import Box, bounding_box, inside, is_empty, joined, offset_in
from uqviewer.imaging.counting import counted, printable
from uqviewer.imaging.scan import Identity, Scan

AUTOMATIC, SEMIAUTOMATIC, MANUAL = ALGORITHMS = ("AUTOMATIC", "SEMIAUTOMATIC", "MANUAL")
MAX_REGIONS = 255


class PlaceInDoubt(UQViewerError):
    """Nothing but their coordinates ties these contours to the scan, so a person has to decide."""

    def __init__(self, doubt: str) -> None:
        super().__init__(f"{doubt}; if they do belong together, use --by-position.")
        self.doubt = doubt


class Patch(NamedTuple):
    """A mask that fills a box of a scan's grid."""

    box: Box
    mask: Mask
    #: Sentences on what was skipped, cut or resampled.
    notes: tuple[str, ...] = ()
    #: Why it may have been drawn on some other scan.
    doubt: str = ""

    @classmethod
    def of(cls, mask: Mask, box: Box | None = None) -> "Patch":
        """Cut down to what is set, from a mask that fills `box` or else the whole grid."""
        tight = bounding_box(mask)
        placed = tight if box is None or is_empty(tight) else inside(box, tight)
        return cls(placed, mask[tight].copy())


NOTHING = Patch.of(np.zeros((0, 0, 0), bool))


@dataclass(frozen=True, eq=False)
class Roi:
    """What describes an ROI, a segment or a label value. Empty text means that it is unknown."""

    number: int
    name: str
    colour: str = ""
    #: An RT ROI Interpreted Type, such as CTV or ORGAN.
    kind: str = ""
    #: One of ALGORITHMS.
    algorithm: str = ""
    #: The ROI as an RTSTRUCT had it, which an RTSTRUCT export repeats. Clear it after an edit.
    original: bytes = field(default=b"", repr=False)

    @property
    def title(self) -> str:
        return printable(self.name) or f"Label {self.number}"


@dataclass(frozen=True, eq=False, kw_only=True)
class Region(Roi):
    """One that lies in a file, and can be drawn on a scan."""

    draw: Callable[[Scan], Patch] = field(repr=False)
    #: Known to hold nothing, without drawing it.
    empty: bool = False
    #: An RTSTRUCT's closed contours, each (point, LPS axis) in millimetres.
    polygons: Sequence[Array] = field(default=(), repr=False)
    frame_uid: str = field(default="", repr=False)


class Layer(NamedTuple):
    roi: Roi
    patch: Patch


class Remarks(NamedTuple):
    """What a file says about its contours as a whole."""

    #: A verdict's level, such as "out_of_distribution".
    verdict: str = ""
    reasons: tuple[str, ...] = ()
    model: str = ""
    #: Who approved every structure, and when.
    approval: tuple[str, datetime] | None = None
    #: One line on the software, model and profile that made the contours.
    provenance: str = ""


@dataclass(frozen=True, eq=False)
class Contours:
    """A file's regions. None is drawn until it is asked for."""

    name: str
    regions: tuple[Region, ...]
    remarks: Remarks = Remarks()  # noqa: RUF009 (it is immutable)
    #: None for a label map, which names no patient.
    identity: Identity | None = field(default=None, repr=False)
    frame_uids: frozenset[str] = field(default=frozenset(), repr=False)
    #: The image series that the file says it was drawn on. Such references can be stale.
    series_uids: frozenset[str] = field(default=frozenset(), repr=False)

    def require_same_patient(self, scan: Scan) -> None:
        """Refuse another patient's contours, and those of another frame of reference."""
        if not (self.identity and scan.dicom):
            return
        if not self.identity.may_be_patient_of(scan.identity):
            raise UQViewerError(
                f"The contours in {self.name} are another patient's (the ID or name differs from "
                "the scan's); choose this patient's contours."
            )
        require_same_frame(self.frame_uids, scan, f"The contours in {self.name} lie")

    def patches(
        self, scan: Scan, regions: Iterable[Region], by_position: bool = False
    ) -> list[Patch]:
        """`by_position` takes contours that only their coordinates tie to the scan."""
        self.require_same_patient(scan)
        regions, patches = list(regions), []
        for region in regions:
            patches.append(patch := region.draw(scan))
            if patch.doubt and not by_position:
                raise PlaceInDoubt(f"The contours in {self.name} {patch.doubt}")
        missed = [p for r, p in zip(regions, patches, strict=True) if p.notes and not r.empty]
        if missed and not any(patch.mask.size for patch in patches):
            raise UQViewerError(
                f"None of the contours in {self.name} covers a voxel of this scan; "
                "choose the scan that they were drawn on."
            )
        return patches

    def labels(
        self, scan: Scan, chosen: Mapping[int, Sequence[Region]], by_position: bool = False
    ) -> tuple[Labels, list[str]]:
        """A label map from the regions chosen for each label value, and notes for the user.

        Where regions overlap, the lower label value keeps the voxel.
        """
        pairs = [(label, region) for label in sorted(chosen) for region in chosen[label]]
        patches = self.patches(scan, (region for _, region in pairs), by_position)
        rois = [Roi(label, region.title) for label, region in pairs]
        layers = map(Layer, rois, patches)
        labels, overlaps = flattened(layers, scan.grid.shape)
        return labels, notes_of(patches) + overlaps


def require_same_frame(frame_uids: Iterable[str], scan: Scan, subject: str) -> None:
    known = set(filter(None, frame_uids))
    if scan.frame_uid and known and scan.frame_uid not in known:
        raise UQViewerError(
            f"{subject} in another frame of reference than the scan; register them in the "
            "planning system, and export them on this scan."
        )


def notes_of(patches: Iterable[Patch]) -> list[str]:
    return list(dict.fromkeys(note for patch in patches for note in patch.notes))


def flattened(layers: Iterable[Layer], shape: tuple[int, ...]) -> tuple[Labels, list[str]]:
    """A label map, in which the earlier layer keeps a shared voxel; and what the later lost."""
    labels, notes = np.zeros(shape, np.uint8), []
    for roi, patch in layers:
        place, label, name = labels[patch.box], roi.number, roi.title
        taken = patch.mask & (place != 0) & (place != label)
        place[patch.mask & ~taken] = label
        if lost := int(np.count_nonzero(taken)):
            notes.append(f"{name} gave up {counted(lost, 'voxel')} that another structure holds.")
    return labels, notes


def patches_of(labels: Labels, values: Iterable[int]) -> list[Patch]:
    box = bounding_box(labels)
    return [Patch.of(labels[box] == value, box) for value in values]


def united(patches: Sequence[Patch]) -> Patch:
    whole = joined(NOTHING.box, *(patch.box for patch in patches))
    union = np.zeros([side.stop - side.start for side in whole], bool)
    for patch in patches:
        if patch.mask.size:
            union[offset_in(whole, patch.box)] |= patch.mask
    return Patch(whole, union)


def overlap(patches: Sequence[Patch]) -> bool:
    """Whether any voxel is in two of them."""
    total = sum(int(np.count_nonzero(patch.mask)) for patch in patches)
    return bool(np.count_nonzero(united(patches).mask) < total)
