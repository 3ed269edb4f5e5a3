"""Exporting a structure set, with a true account of where each structure came from."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.regions import (
    AUTOMATIC,
    MANUAL,
    SEMIAUTOMATIC,
    Patch,
    Remarks,
    Roi,
    RoiLayer,
)
from uqviewer.formats.contours.writing import write_contours
from uqviewer.formats.kinds import Format
from uqviewer.formats.output import safe_name, staged
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.masks import EMPTY, BoxedMask, masks_of, union
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ModelStructure, Role, Structure, target_type
from uqviewer.networks.settings import ModelSettings
from uqviewer.review.review import Review, unnamed
from uqviewer.review.state import Origin, ReviewState
from uqviewer.review.template import starting_set
from uqviewer.settings import Site, open_site
from uqviewer.triage.verdict import Level, Verdict

#: An imported structure has what its file says, for as long as it is not edited.
ALGORITHM_OF_ORIGIN: dict[Origin, str] = {
    "model": AUTOMATIC,
    "edited": SEMIAUTOMATIC,
    "manual": MANUAL,
    "carried": SEMIAUTOMATIC,
    "derived": SEMIAUTOMATIC,
}
ROI_TYPE_OF_ROLE = {Role.TARGET: "CTV", Role.ORGAN: "ORGAN", Role.OTHER: "CONTROL"}
STRUCTURES_FOLDER = "structures"


@dataclass(frozen=True, eq=False)
class Export:
    """A structure set as it stood at one moment. Later edits do not reach it."""

    scan: Scan
    structures: Sequence[Structure]
    model_structures: Sequence[ModelStructure]
    remarks: Remarks
    #: By id. A structure that is not listed is of unknown origin.
    algorithms: Mapping[int, str]

    @classmethod
    def of_labels(
        cls, scan: Scan, labels: Labels, model: ModelSettings, verdict: Verdict | None
    ) -> Self:
        """A label map of unknown origin, numbered as the model's structures are."""
        most = len(model.structures)
        _require_shape(labels.shape, scan)
        whole = labels.dtype.kind in "iub" or (labels % 1 == 0).all()
        if not (whole and 0 <= labels.min() <= labels.max() <= most):
            raise UQViewerError(
                f"The labels are not all whole numbers from 0 to {most}; "
                "number them in the order of the model's structures."
            )
        masks = masks_of(labels.astype(np.uint8, copy=False))
        structures = _of_model(model.structures, masks)
        return cls(scan, structures, model.structures, remarks_on(verdict, ""), {})

    @classmethod
    def of_review(
        cls,
        scan: Scan,
        review: Review,
        model: ModelSettings,
        verdict: Verdict | None,
        provenance: str = "",
    ) -> tuple[Self, object]:
        """With the revision for `mark_exported`. It is approved only if every structure is."""
        review.finish_edit()
        state = review.state()
        _require_shape(state.grid.shape, scan)
        structures = {each.id: each for each in state.structures}
        # A review that was made from a grid alone has only numbers for the model's structures.
        for usual in _of_model(model.structures, {}):
            own = structures.get(usual.id)
            if not review.has_label(usual.id):
                structures[usual.id] = usual
            elif own and own.name == unnamed(own.id):
                structures[own.id] = replace(
                    own, name=usual.name, colour=usual.colour, role=usual.role
                )
        remarks = remarks_on(verdict, model.name if state.has_model else "", provenance)
        if state.is_approved and len(structures) == len(state.structures):
            signatures = (each.second or each for each in state.approvals.values())
            last = max(signatures, key=lambda signature: signature.time)
            remarks = remarks._replace(approval=(last.reviewer, last.time))
        algorithms = {id: _algorithm(state, each) for id, each in structures.items()}
        ordered = [structures[id] for id in sorted(structures)]
        return cls(scan, ordered, model.structures, remarks, algorithms), review.revision

    @property
    def cautions(self) -> list[str]:
        """What whoever exports it must be told, as short phrases."""
        verdicts = {
            Level.OUT_OF_DISTRIBUTION: "out of distribution",
            Level.CAUTION: "with a caution",
        }
        verdict = [words for level, words in verdicts.items() if level == self.remarks.verdict]
        return ["unapproved"] * (not self.remarks.approval) + verdict

    def save(
        self,
        path: str | os.PathLike[str],
        format: str | None = None,
        site: Site | None = None,
        overwrite: bool = False,
    ) -> list[str]:
        """Write one file, whole or not at all, and return notes for the user.

        Without `format`, the file's name gives the format.
        """
        path = Path(path)
        kind = Format.of(path, format)
        with staged(path.parent, overwrite) as scratch:
            return self.write(scratch / path.name, kind, site or open_site())

    def write(self, path: Path, kind: Format, site: Site) -> list[str]:
        return write_contours(path, kind, self.scan, self.layers(site), self.remarks)

    def write_label_maps(self, folder: Path, site: Site) -> None:
        """labels.nii.gz with the model's structures, and a mask of each in structures/."""
        layers = self.layers(site)
        of_model = {each.id: each.mask for each in self.structures if each.is_of_model}
        # It is one volume, so the lower label keeps a voxel that two carried structures share.
        apart = [
            RoiLayer(roi, Patch.of(mask - union(other for n, other in of_model.items() if n < id)))
            for (id, mask), (roi, _) in zip(of_model.items(), layers, strict=False)
        ]
        write_contours(
            folder / Format.NIFTI.file_name, Format.NIFTI, self.scan, apart, self.remarks
        )
        (folder / STRUCTURES_FOLDER).mkdir()
        for name, (roi, patch) in zip(mask_file_names(self.structures), layers, strict=True):
            alone = RoiLayer(replace(roi, number=1), patch)
            write_contours(folder / name, Format.NIFTI, self.scan, [alone], self.remarks)

    def layers(self, site: Site) -> list[RoiLayer]:
        """The model's structures keep their label values, and the others follow them."""
        others = count(len(self.model_structures) + 1)
        layers = [
            RoiLayer(
                self._roi(each, each.id if each.is_of_model else next(others), site),
                Patch.of(each.mask),
            )
            for each in self.structures
        ]
        names = Counter(roi.name.casefold() for roi, _ in layers)
        if twice := next((roi.name for roi, _ in layers if names[roi.name.casefold()] > 1), None):
            raise UQViewerError(
                f"With the site's names, two structures would be exported as {twice}; rename one."
            )
        return layers

    def _roi(self, structure: Structure, number: int, site: Site) -> Roi:
        """What the site sets comes first, unless the user has chosen another colour."""
        usual = dict(enumerate(self.model_structures, start=1)).get(structure.id)
        style = site.style(usual.name if usual else structure.name)
        keeps_name = not usual or structure.name == usual.name
        keeps_colour = usual and structure.colour == usual.colour
        by_name = structure.role is Role.TARGET and target_type(structure.name)
        return Roi(
            number,
            (keeps_name and style.name) or structure.name,
            (keeps_colour and style.colour) or structure.colour,
            style.type or structure.roi_type or by_name or ROI_TYPE_OF_ROLE[structure.role],
            self.algorithms.get(structure.id, ""),
            structure.imported.original if structure.imported and structure.is_as_imported else b"",
        )


def remarks_on(verdict: Verdict | None, model: str, provenance: str = "") -> Remarks:
    level, reasons = (verdict.level.value, verdict.reasons) if verdict else ("", ())
    return Remarks(level, reasons, model, provenance=provenance)


def styled(roi: Roi, structure: ModelStructure, site: Site) -> Roi:
    """What the site sets comes first, then what the ROI has, and then the model's defaults."""
    style = site.style(structure.name)
    return replace(
        roi,
        name=style.name or roi.name or structure.name,
        colour=style.colour or roi.colour or structure.colour,
        kind=style.type or roi.kind or target_type(structure.name) or "ORGAN",
    )


def mask_file_names(structures: Iterable[Structure]) -> list[str]:
    """Within a result's folder. Each is as near to the name as every file system allows."""
    found: dict[str, str] = {}
    for structure in structures:
        stem = re.sub(r'[<>:"/\\|?*]', "_", structure.name).strip(". ") or "structure"
        # Windows keeps these names for devices, whatever follows the dot.
        stem += "_" * bool(re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)\d", stem))
        copies = (stem if n == 1 else f"{stem}_{n}" for n in count(1))
        stem = next(each for each in copies if each.casefold() not in found)
        found[stem.casefold()] = stem
    return [f"{STRUCTURES_FOLDER}/{stem}.nii.gz" for stem in found.values()]


def _of_model(
    structures: Sequence[ModelStructure], masks: Mapping[int, BoxedMask]
) -> list[Structure]:
    return [
        replace(s, mask=masks.get(s.id, EMPTY)) for s in starting_set(tuple(structures), Site())
    ]


def _algorithm(state: ReviewState, structure: Structure) -> str:
    origin, imported = state.origin(structure), structure.imported
    if origin != "imported" or not imported:
        return ALGORITHM_OF_ORIGIN.get(origin, "")
    was_automatic = imported.algorithm == AUTOMATIC and not structure.is_as_imported
    return SEMIAUTOMATIC if was_automatic else imported.algorithm


def _require_shape(shape: tuple[int, ...], scan: Scan) -> None:
    if shape != scan.grid.shape:
        raise UQViewerError(
            f"The labels have shape {shape} and the scan {scan.grid.shape}; "
            "export labels with the scan that they were drawn on."
        )


def file_stem(scan: Scan) -> str:
    """A start for file names, by which one patient's exports are told from another's."""
    identity = scan.identity
    parts = [identity.patient_id, identity.acquired[:10], f"series_{identity.series_id}"]
    if not scan.dicom:
        parts = [re.sub(r"(?i)\.(nii(\.gz)?|nrrd|nhdr|mha|mhd)$", "", identity.description)]
    return "_".join(filter(None, map(safe_name, parts))) or "scan"
