"""The files that `uqviewer segment` writes."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from uqviewer.formats.nifti import write_nifti
from uqviewer.formats.output import staged
from uqviewer.imaging.arrays import Floats
from uqviewer.imaging.scan import Scan
from uqviewer.inference.prediction import Prediction
from uqviewer.review.export import write_labels
from uqviewer.triage.assessment import Assessment

RESULT_FILES = ("labels.nii.gz", "entropy.nii.gz", "mutual_information.nii.gz", "result.json")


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

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write all of RESULT_FILES, or none."""
        with staged(Path(folder), overwrite) as scratch:
            labels, entropy, information, summary = (scratch / name for name in RESULT_FILES)
            write_labels(labels, self.scan, self.prediction.labels, self.assessment.verdict)
            write_nifti(entropy, self.entropy, self.scan, "Predictive entropy, nats")
            write_nifti(information, self.mutual_information, self.scan, "Mutual information, nats")
            summary.write_text(json.dumps(self.summary(), indent=2) + "\n", encoding="utf-8")

    def summary(self) -> dict[str, Any]:
        """The content of result.json. Slices are in the order of labels.nii.gz."""
        prediction, profile = self.prediction, self.assessment.profile
        axis, direction = self.scan.to_file_order.moves[0]
        file_order = range(self.scan.grid.shape[0])[::direction]
        structures = {
            name: {
                "label": label,
                "volume_ml": structure.volume_ml,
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
            "device": prediction.device,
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
        }
