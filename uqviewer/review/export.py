"""Exporting masks with a true account of where they came from, and uncertainty maps."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.regions import (
    AUTOMATIC,
    MANUAL,
    SEMIAUTOMATIC,
    Layer,
    Remarks,
    Roi,
    patches_of,
)
from uqviewer.formats.contours.writing import write_contours
from uqviewer.formats.kinds import Format
from uqviewer.formats.nifti import write_nifti
from uqviewer.formats.output import safe_name, staged
from uqviewer.formats.series import UNCERTAINTY_MAP
from uqviewer.imaging.arrays import Floats, Labels
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ModelStructure
from uqviewer.inference.prediction import Maps
from uqviewer.networks.settings import ModelSettings
from uqviewer.review.edits import Action, Edit
from uqviewer.review.review import Review
from uqviewer.settings import Site
from uqviewer.triage.verdict import Verdict

ALGORITHM_OF_ORIGIN = {"model": AUTOMATIC, "edited": SEMIAUTOMATIC, "manual": MANUAL}
#: Each is named as the method of Maps that gives its slices.
MAP_TITLES = {
    "entropy": "Predictive entropy, nats",
    "mutual_information": "Mutual information, nats",
    "least_confidence": "1 - max softmax",
    "aleatoric": "Aleatoric variance of the logits",
    "total": "Entropy plus aleatoric variance",
}
USUAL_MAPS, VARIANCE_MAPS = ("entropy", "mutual_information"), ("aleatoric", "total")


@dataclass(frozen=True, eq=False)
class Export:
    """Masks as they stood at one moment. Later edits do not reach it."""

    scan: Scan
    labels: Labels = field(repr=False)
    structures: Sequence[ModelStructure]
    remarks: Remarks
    #: By label. A structure that is not listed is of unknown origin.
    algorithms: Mapping[int, str]

    def __post_init__(self) -> None:
        if self.labels.shape != self.scan.grid.shape:
            raise UQViewerError(
                f"The labels have shape {self.labels.shape} and the scan {self.scan.grid.shape}; "
                "export labels with the scan that they were drawn on."
            )
        whole = self.labels.dtype.kind in "iub" or (self.labels % 1 == 0).all()
        if not (whole and 0 <= self.labels.min() <= self.labels.max() <= len(self.structures)):
            raise UQViewerError(
                f"The labels are not all whole numbers from 0 to {len(self.structures)}; "
                "number them in the order of the model's structures."
            )

    @classmethod
    def of_review(
        cls, scan: Scan, review: Review, model: ModelSettings, verdict: Verdict | None
    ) -> tuple[Self, Edit | None]:
        """With the revision for `mark_exported`. It is approved only if every structure is."""
        labels, revision = review.snapshot()
        values = range(1, len(model.structures) + 1)
        adopted = {d.label for e in review.done if e.action is Action.ADOPT for d in e.decisions}
        origins = {label: review.origin(label) for label in values}
        algorithms = {
            label: ALGORITHM_OF_ORIGIN[origin]
            for label, origin in origins.items()
            # Whether a person or a program drew an imported contour is not known here.
            if not (origin == "manual" and label in adopted)
        }
        remarks = remarks_on(verdict, model.name if review.base is not None else "")
        if set(values) <= set(review.approvals):
            last = max(review.approvals.values(), key=lambda approval: approval.time)
            remarks = remarks._replace(approval=(last.reviewer, last.time))
        return cls(scan, labels, model.structures, remarks, algorithms), revision

    def save(
        self,
        path: str | os.PathLike[str],
        format: str | None = None,
        site: Site | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write one file, whole or not at all. Without `format`, its name gives the format."""
        path = Path(path)
        kind = Format.of(path, format)
        with staged(path.parent, overwrite) as scratch:
            self.write(scratch / path.name, kind, site or Site())

    def write(self, path: Path, kind: Format, site: Site) -> None:
        patches = patches_of(self.labels, range(1, len(self.structures) + 1))
        layers = [
            Layer(styled(Roi(n, "", algorithm=self.algorithms.get(n, "")), each, site), patch)
            for n, (each, patch) in enumerate(zip(self.structures, patches, strict=True), start=1)
        ]
        write_contours(path, kind, self.scan, layers, self.remarks)


def remarks_on(verdict: Verdict | None, model: str) -> Remarks:
    return Remarks(verdict.level.value, verdict.reasons, model) if verdict else Remarks(model=model)


def styled(roi: Roi, structure: ModelStructure, site: Site) -> Roi:
    """What the site sets comes first, then what the ROI has, and then the model's defaults."""
    style, target = site.style(structure.name), re.match("[CGP]TV", structure.name.upper())
    return Roi(
        roi.number,
        style.name or roi.name or structure.name,
        style.colour or roi.colour or structure.colour,
        style.type or roi.kind or (target[0] if target else "ORGAN"),
        roi.algorithm,
    )


def file_stem(scan: Scan) -> str:
    """A start for file names, by which one patient's exports are told from another's."""
    identity = scan.identity
    parts = [identity.patient_id, identity.acquired[:10], f"series_{identity.series_id}"]
    if not scan.dicom:
        parts = [re.sub(r"(?i)\.(nii(\.gz)?|nrrd|nhdr|mha|mhd)$", "", identity.description)]
    return "_".join(filter(None, map(safe_name, parts))) or "scan"


def maps_named(names: Sequence[str], has_variance: bool) -> list[str]:
    """The usual two, and these. "all" stands for every map that the model can give."""
    possible = [n for n in MAP_TITLES if has_variance or n not in VARIANCE_MAPS]
    for name in names:
        if name not in ("all", *possible):
            lack = "needs a model with a variance channel" if name in MAP_TITLES else "is unknown"
            raise UQViewerError(f"The map {name} {lack}; choose from {', '.join(possible)} or all.")
    return [name for name in possible if name in (*USUAL_MAPS, *names) or "all" in names]


def map_volume(maps: Maps, name: str) -> Floats:
    plane: Callable[[int], Floats] = getattr(maps, name)
    return maps.volume(plane)


def write_map(path: Path, volume: Floats, scan: Scan, name: str) -> None:
    write_nifti(path, volume, scan, MAP_TITLES[name], UNCERTAINTY_MAP)


def export_maps(folder: Path, scan: Scan, maps: Maps) -> list[str]:
    """Every map that the model gives, all or none. Returns the files' names."""
    names = {
        f"{file_stem(scan)}_{name}.nii.gz": name for name in maps_named(["all"], maps.has_variance)
    }
    with staged(folder, retire=list(names)) as scratch:
        for file_name, name in names.items():
            write_map(scratch / file_name, map_volume(maps, name), scan, name)
    return list(names)
