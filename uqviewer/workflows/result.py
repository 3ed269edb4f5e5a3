"""The files that `uqviewer segment` writes."""

import json
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.transverse import transverse_files, write_transverse
from uqviewer.formats.kinds import Format
from uqviewer.formats.output import staged
from uqviewer.imaging.arrays import Floats, Mask
from uqviewer.imaging.grid import Vector
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import Structure
from uqviewer.inference.prediction import Prediction
from uqviewer.networks.folder import Model
from uqviewer.review.edits import Action
from uqviewer.review.export import STRUCTURES_FOLDER, Export, mask_file_names
from uqviewer.review.map_export import MAP_TITLES, map_volume, maps_named, write_map
from uqviewer.review.membership import adopt
from uqviewer.review.review import Review
from uqviewer.review.template import starting_set
from uqviewer.settings import Site
from uqviewer.triage.assessment import Assessment
from uqviewer.triage.band import band_of
from uqviewer.triage.findings.finding import Finding
from uqviewer.triage.provenance import Provenance
from uqviewer.workflows.configuration import require_site_fits

if TYPE_CHECKING:
    from uqviewer.adaptation.adaptation import Adaptation

INTERVAL = (2.5, 97.5)
SUMMARY_FILE = "result.json"
TRANSVERSE_FOLDER = "transverse"
#: All that a result can hold. A new result replaces every one, so that none is left stale.
RESULT_FILES = (
    *(kind.file_name for kind in Format),
    *(f"{name}.nii.gz" for name in MAP_TITLES),
    SUMMARY_FILE,
)


@dataclass(frozen=True, eq=False)
class Result:
    """One scan's contours, maps and flags. Arrays are in the order of `scan.voxels`."""

    scan: Scan
    prediction: Prediction
    assessment: Assessment
    entropy: Floats = field(repr=False)
    mutual_information: Floats = field(repr=False)
    load_seconds: float
    inference_seconds: float
    #: The settings that it is saved with, unless others are given.
    site: Site = field(default_factory=Site, repr=False)
    #: The model that made it, whose refinement network `refine` uses.
    model: Model | None = field(default=None, repr=False)
    #: What became of the prior, if one was given.
    adaptation: "Adaptation | None" = field(default=None, repr=False)
    prior_seconds: float = 0.0

    def adjusted(
        self, methods: Mapping[str, str] | None = None, nudge_mm: Vector | None = None
    ) -> "Result":
        """With the prior's contours carried by other methods, or moved by a nudge in LPS mm."""
        if self.adaptation is None:
            raise UQViewerError("Methods and a nudge concern a prior; give one with --prior.")
        if self.adaptation.registration is None:
            return self
        adaptation = self.adaptation.with_methods(methods or {})
        return replace(self, adaptation=adaptation.with_nudge(nudge_mm or adaptation.nudge_mm))

    @cached_property
    def prior_findings(self) -> list[Finding]:
        """What a comparison with the prior gives reason to look at."""
        if self.adaptation is None:
            return []
        # It imports SimpleITK, which a result without a prior does not need.
        from uqviewer.adaptation.findings import PriorChecks

        return PriorChecks(self.adaptation).findings(self.adaptation.structures)

    def review(self, site: Site | None = None) -> Review:
        """A new review of the whole structure set: the model's, carried, template and derived."""
        review = Review(
            self.scan.grid, starting_set(self.prediction.model.structures, site or self.site)
        )
        review.start_from(self.prediction.labels)
        if self.adaptation and self.adaptation.carried:
            adopt(review, self.adaptation.carried, Action.CARRY)
        return review

    @cached_property
    def structures(self) -> dict[str, Structure]:
        """The whole structure set, by name."""
        return {each.name: each for each in self.review().structures.values()}

    @property
    def provenance(self) -> Provenance:
        return Provenance.of(self.prediction.model, self.assessment.profile)

    def band(self, name: str) -> tuple[Mask, Mask]:
        """The calibrated band's inner and outer volumes. Raises if the profile has none."""
        names = list(self.assessment.structures)
        if name not in names:
            raise UQViewerError(f"The model draws no {name}; choose one of {', '.join(names)}.")
        band = band_of(self.prediction, self.assessment.profile, names.index(name) + 1)
        return band.inner.whole(self.scan.grid.shape), band.outer.whole(self.scan.grid.shape)

    def save(
        self,
        folder: str | os.PathLike[str],
        overwrite: bool = False,
        *,
        formats: Sequence[str] = (),
        maps: Sequence[str] = (),
        site: Site | None = None,
        transverse: bool = False,
    ) -> list[str]:
        """Write all of the files or none, and return notes for the user.

        `formats` and `maps` add to the NIfTI files. `transverse` adds a folder with the scan and
        an RTSTRUCT resampled to transverse.
        """
        model, site = self.prediction.model, site or self.site
        require_site_fits(site, model)
        kinds = [
            kind for kind in dict.fromkeys(map(Format.named, formats)) if kind is not Format.NIFTI
        ]
        names = maps_named(maps, self.prediction.maps.has_variance)
        export, _ = Export.of_review(
            self.scan, self.review(site), model, self.assessment.verdict, self.provenance.text
        )
        resampled = transverse_files(Path(folder, TRANSVERSE_FOLDER))
        earlier = [*_earlier_masks(Path(folder)), *(f"{TRANSVERSE_FOLDER}/{n}" for n in resampled)]
        with (
            staged(Path(folder), overwrite, retire=[*RESULT_FILES, *earlier]) as scratch,
            ThreadPoolExecutor(1) as beside,
        ):
            # Compression lets other threads run, so the maps are written beside the masks.
            mapping = beside.submit(self._write_maps, scratch, names)
            export.write_label_maps(scratch, site)
            notes = [
                n for kind in kinds for n in export.write(scratch / kind.file_name, kind, site)
            ]
            if transverse:
                layers = export.layers(site)
                place = scratch / TRANSVERSE_FOLDER
                notes += write_transverse(place, self.scan, layers, export.remarks)
            mapping.result()
            summary = json.dumps(self._summary(export.structures), indent=2, allow_nan=False)
            (scratch / SUMMARY_FILE).write_text(summary + "\n", encoding="utf-8")
        return notes

    def summary(self) -> dict[str, Any]:
        """The content of result.json. Slices are in the order of labels.nii.gz."""
        return self._summary(list(self.structures.values()))

    def _summary(self, structure_set: Sequence[Structure]) -> dict[str, Any]:
        volumes_ml = {each.id: each.mask.count * self.scan.grid.voxel_ml for each in structure_set}
        files = mask_file_names(structure_set)
        prediction, profile = self.prediction, self.assessment.profile
        axis, direction = self.scan.to_file_order.moves[0]
        file_order = range(self.scan.grid.shape[0])[::direction]
        structures = {
            name: {
                "label": label,
                "volume_ml": volumes_ml[label],
                "volume_range_ml": structure.volume_range_ml and list(structure.volume_range_ml),
                "volume_interval_ml": np.percentile(
                    prediction.pass_volumes_ml[label - 1], INTERVAL
                ).tolist(),
                "expected_dice": structure.expected_dice,
                "slice_threshold": profile.structures[name].slice_threshold,
                "slice_scores": [structure.slice_scores[index] for index in file_order],
                "flagged_slices": sorted(map(file_order.index, structure.flagged_slices)),
            }
            for label, (name, structure) in enumerate(self.assessment.structures.items(), start=1)
        }
        return {
            "format_version": 1,
            "passes": prediction.sampling.passes,
            "seed": prediction.sampling.seed,
            "model": {"name": prediction.model.name, "sha256": prediction.model.weights_sha256},
            "profile": profile.name,
            "provenance": self.provenance.model_dump(),
            "device": prediction.device,
            "series": _series(self.scan),
            "companions": [_series(companion) for companion in self.scan.companions],
            "seconds": {"load": self.load_seconds, "inference": self.inference_seconds},
            "ood": {
                "verdict": self.assessment.verdict.level.value,
                "mean_mi": prediction.mean_mi,
                "undecided_mi": prediction.undecided_mi,
                "reasons": list(self.assessment.verdict.reasons),
            },
            # NIfTI counts its axes in the opposite order.
            "slice_axis": 2 - axis,
            "structures": structures,
            "structure_set": [
                {
                    "name": each.name,
                    "role": each.role.value,
                    "source": each.source.value,
                    "volume_ml": volumes_ml[each.id],
                    "file": file,
                }
                for each, file in zip(structure_set, files, strict=True)
            ],
            **self._prior_summary(),
        }

    def _prior_summary(self) -> dict[str, Any]:
        if self.adaptation is None:
            return {}
        use = self.adaptation.use.model_dump(
            mode="json", exclude={"key", "pinned", "chosen", "title", "frame_uid"}
        )
        findings = [finding.text for finding in self.prior_findings]
        series = _series(self.adaptation.prior.image)
        return {
            "prior": use | {"series": series, "findings": findings, "seconds": self.prior_seconds}
        }

    def _write_maps(self, folder: Path, names: Sequence[str]) -> None:
        made = {"entropy": self.entropy, "mutual_information": self.mutual_information}
        for name in names:
            volume = made[name] if name in made else map_volume(self.prediction.maps, name)
            write_map(folder / f"{name}.nii.gz", volume, self.scan, name)


def _earlier_masks(folder: Path) -> list[str]:
    """The files under structures/ that a result there wrote. Any others are the user's own."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        listed = json.loads((folder / SUMMARY_FILE).read_bytes())["structure_set"]
        return [f"{STRUCTURES_FOLDER}/{Path(each['file']).name}" for each in listed]
    return []


def _series(scan: Scan) -> dict[str, str]:
    identity = scan.identity
    return {
        "id": identity.series_id,
        "description": identity.description,
        "uid": identity.series_uid,
    }
