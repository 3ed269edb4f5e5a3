"""Contours, whichever format they come from or go to."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.sense import check_mask, nothing_drawn
from uqviewer.imaging.arrays import Array, Labels, Mask
from uqviewer.imaging.boxes import Box
from uqviewer.imaging.counting import counted, printable
from uqviewer.imaging.masks import EMPTY, BoxedMask, masks_of, union
from uqviewer.imaging.scan import Identity, Scan

AUTOMATIC, SEMIAUTOMATIC, MANUAL = ALGORITHMS = ("AUTOMATIC", "SEMIAUTOMATIC", "MANUAL")
MAX_REGIONS = 255


class PlaceInDoubt(UQViewerError):
    """Nothing but their coordinates ties these contours to the scan, so a person has to decide."""

    def __init__(self, doubt: str) -> None:
        super().__init__(f"{doubt}; if they do belong together, use --by-position.")
        self.doubt = doubt


class Patch(NamedTuple):
    """The box and voxels of a BoxedMask, with what there is to say about placing it on a scan."""

    box: Box
    mask: Mask
    #: Sentences on what was skipped, cut or resampled.
    notes: tuple[str, ...] = ()
    #: Why it may have been drawn on some other scan.
    doubt: str = ""
    #: Sentences on how the file was understood, and on what looks wrong in it.
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, mask: Mask | BoxedMask, box: Box | None = None) -> "Patch":
        """An array fills `box`, or else the whole grid."""
        boxed = mask if isinstance(mask, BoxedMask) else BoxedMask.of(mask, box)
        return cls(boxed.box, boxed.voxels)

    @property
    def boxed(self) -> BoxedMask:
        return BoxedMask(self.box, self.mask)


NOTHING = Patch.of(EMPTY)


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
    #: It has points or open contours, which give no mask.
    has_marks: bool = False
    #: Gives the size in ml, and the centre in LPS millimetres, of a value drawn in a label map.
    measure: Callable[[], tuple[float, Array]] | None = field(default=None, repr=False)


class RoiLayer(NamedTuple):
    """One structure of a file that is to be written: its description and its voxels."""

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
    #: The regions' names come from the file's own name.
    named_by_file: bool = False
    #: What a label map of ours has in the place of `frame_uids`: see `hashed_frame`.
    frame_sha256: str = field(default="", repr=False)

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
        self,
        scan: Scan,
        regions: Iterable[Region],
        by_position: bool = False,
        taken_as: Mapping[Region, str] | None = None,
    ) -> list[Patch]:
        """Each region on the scan, checked for sense.

        `by_position` takes contours that only their coordinates tie to the scan. `taken_as` names
        the structure that a region will become, where its own name does not.
        """
        self.require_same_patient(scan)
        regions, patches = list(regions), []
        for region in regions:
            patch = region.draw(scan)
            if patch.doubt and not by_position:
                raise PlaceInDoubt(f"The contours in {self.name} {patch.doubt}")
            meaning = (taken_as or {}).get(region, region.name)
            # One large ROI that only passes through must not keep out the rest of its set.
            strict = region in (taken_as or {}) or not region.polygons
            count = patch.boxed.count
            warnings = check_mask(count, scan.grid, region.title, meaning, self.name, strict)
            if region in (taken_as or {}) and not patch.mask.size:
                warnings.append(f"{region.title} is empty.")
            patches.append(patch._replace(warnings=(*patch.warnings, *warnings)))
        if regions and not any(patch.mask.size for patch in patches):
            if any(p.notes and not r.empty for r, p in zip(regions, patches, strict=True)):
                raise UQViewerError(
                    f"None of the contours in {self.name} covers a voxel of this scan; "
                    "choose the scan that they were drawn on."
                )
            if all((r.empty or r in regions) and not r.has_marks for r in self.regions):
                raise nothing_drawn(self.name, [w for patch in patches for w in patch.warnings])
        return patches

    def labels(
        self,
        scan: Scan,
        chosen: Mapping[int, Sequence[Region]],
        by_position: bool = False,
        names: Sequence[str] = (),
    ) -> tuple[Labels, list[str]]:
        """A label map from the regions chosen for each label value, and notes for the user.

        Where regions overlap, the lower label value keeps the voxel. `names` are those of the
        label values, from 1.
        """
        pairs = [(label, region) for label in sorted(chosen) for region in chosen[label]]
        taken_as = {region: names[label - 1] for label, region in pairs if names}
        patches = self.patches(scan, (region for _, region in pairs), by_position, taken_as)
        rois = [Roi(label, region.title) for label, region in pairs]
        layers = map(RoiLayer, rois, patches)
        labels, overlaps = flattened(layers, scan.grid.shape)
        return labels, notes_of(patches) + overlaps


def hashed_frame(frame_uid: str) -> str:
    """A UID can hold a date and a scanner's number, which a label map should not give away."""
    return frame_uid and hashlib.sha256(frame_uid.encode()).hexdigest()


def require_same_frame(frame_uids: Iterable[str], scan: Scan, subject: str) -> None:
    known = set(filter(None, frame_uids))
    if scan.frame_uid and known and scan.frame_uid not in known:
        raise UQViewerError(
            f"{subject} in another frame of reference than the scan; register them in the "
            "planning system, and export them on this scan."
        )


def notes_of(patches: Iterable[Patch]) -> list[str]:
    return list(dict.fromkeys(note for patch in patches for note in patch.notes + patch.warnings))


def flattened(layers: Iterable[RoiLayer], shape: tuple[int, ...]) -> tuple[Labels, list[str]]:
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
    masks = masks_of(np.asarray(labels, np.uint8))
    return [Patch.of(masks.get(value, EMPTY)) for value in values]


def united(patches: Sequence[Patch]) -> Patch:
    return Patch.of(union(patch.boxed for patch in patches))._replace(
        notes=tuple(note for patch in patches for note in patch.notes),
        warnings=tuple(warning for patch in patches for warning in patch.warnings),
    )


def overlap(patches: Sequence[Patch]) -> bool:
    """Whether any voxel is in two of them."""
    masks = [patch.boxed for patch in patches]
    return union(masks).count < sum(mask.count for mask in masks)
