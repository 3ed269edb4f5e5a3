"""What is kept of each scan of a cohort. No threshold enters it, so all can be tuned afterwards."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import ConfigDict, Field

from uqviewer.commissioning.band_counts import BandCounts
from uqviewer.commissioning.shifts import Shift
from uqviewer.criteria import AcceptanceCriteria
from uqviewer.documents import Document
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.patient import Patient
from uqviewer.imaging.structures import target_type
from uqviewer.inference.prediction import Sampling
from uqviewer.networks.settings import ModelSettings
from uqviewer.triage.evidence import Evidence

EVALUATION_FILE = "evaluation.json"

OUTCOMES = ("TN", "FP", "FN", "TP")
#: Leousi's box reaches this far past the reference, within the slice.
BOX_MARGIN_MM = 5.0
NEAR_CONTOUR_MM = 10.0
BIN_NATS = 0.005
#: Lower edges. Every threshold that is a multiple of BIN_NATS is counted exactly.
NATS_BINS = np.round(np.arange(140) * BIN_NATS, 3)
#: The same with finer bins near zero, where most pixels lie and a ranking must tell them apart.
FINE_NATS_BINS = np.r_[0, np.geomspace(1e-8, BIN_NATS, 60)[:-1], NATS_BINS[1:]]
#: Lower edges of minus the distance to the contour, which is a score like any other.
CLOSENESS_BINS = np.linspace(-NEAR_CONTOUR_MM, 0, 201)[:-1]
PROBABILITY_BINS = 10

#: "usual" scans are measured in full, and "familiar" ones were trained on. The last three repeat
#: a usual scan with another seed or a shift.
Role = Literal["usual", "familiar", "foreign", "reseeded", "stress", "sweep"]
Counts = tuple[tuple[int, ...], ...]


class Measured(Document):
    """NaN marks an undefined figure, and infinity the distance to a mask that is empty."""

    model_config = ConfigDict(allow_inf_nan=True, ser_json_inf_nan="constants")


class SlicePicture(Document):
    index: int
    jpeg_base64: str = Field(pattern="^[A-Za-z0-9+/=]*$", repr=False)


class StructureDetail(Measured):
    #: For each name, one value per slice of the scan.
    slices: dict[str, tuple[float, ...]]
    #: For each pixel measure, (outcome, NATS_BINS) over the whole image.
    pixels: dict[str, Counts]
    #: For each pixel score, (right or wrong, bin) within NEAR_CONTOUR_MM of the model's contour.
    near_contour: dict[str, Counts]
    #: Per bin of PROBABILITY_BINS, in the same band: pixels, their summed probability, and how many
    #: of them the reference holds.
    reliability: tuple[tuple[float, ...], ...]
    #: From the first to past the last. None stands for all of them.
    scored_slices: tuple[int, int] | None = None
    worst_slice: SlicePicture | None = None
    band: BandCounts | None = None


class StructureScore(Measured):
    #: The edges of the image that the reference reaches.
    reference_edges: tuple[str, ...]
    metrics: dict[str, float]
    detail: StructureDetail | None


class Measurement(Measured):
    format_version: Literal[1]
    #: A hash of the unshifted images.
    fingerprint: str
    sampling: Sampling
    evidence: Evidence
    mean_mi: float
    mean_entropy: float
    #: A structure that the reference lacks counts as not labelled, and is absent here.
    structures: dict[str, StructureScore]


class ScanSummary(Measured):
    name: str
    patient: str
    #: None in an evaluation that is meant to be shared.
    image: Path | None
    series: str
    #: The case's place in its source, counted from 1.
    number: int = 0
    #: The cache's file of the model's contours and the reference.
    contours: Path | None = None
    #: The case's row, if its source is a list.
    columns: dict[str, str] = Field(default_factory=dict)
    given_split: str = ""
    from_review: bool = False
    #: Whether it is one of the model's own training or validation scans.
    made_the_model: bool = False
    role: Role
    shift: Shift | None
    measured: Measurement

    def metric(self, structure: str, name: str) -> float:
        score = self.measured.structures.get(structure)
        return score.metrics.get(name, np.nan) if score else np.nan


class Failure(Document):
    name: str
    message: str
    number: int = 0
    #: As `message`, in general words that name no patient and no file.
    cause: str = "It could not be used."


class Evaluation(Measured):
    #: In version 1, mean entropy is over the box round the anatomy, and not the whole image.
    format_version: Literal[1, 2]
    model: ModelSettings
    software_version: str = ""
    sampling: Sampling
    #: The split of the usual scans, or "all".
    split: str
    #: The site's, under the model's names for the structures.
    acceptance: AcceptanceCriteria = Field(default_factory=AcceptanceCriteria)
    #: The columns of the case list by which the report groups the results.
    grouped_by: tuple[str, ...] = ()
    scans: tuple[ScanSummary, ...]
    failures: tuple[Failure, ...]
    #: In a shared evaluation, the name of the key to its cases in the data folder.
    key: str = Field(default="", pattern="^[0-9a-f]*$")

    @property
    def names(self) -> list[str]:
        return [structure.name for structure in self.model.structures]

    @property
    def target(self) -> str:
        return target_of(self.model)

    @property
    def labelled(self) -> list[str]:
        return [name for name in self.names if self.details(name)]

    @property
    def usual(self) -> list[ScanSummary]:
        return self.of("usual")

    def of(self, role: Role) -> list[ScanSummary]:
        return [scan for scan in self.scans if scan.role == role]

    def details(self, structure: str) -> list[tuple[ScanSummary, StructureDetail]]:
        """Of the usual scans on which the structure is labelled."""
        scores = ((scan, scan.measured.structures.get(structure)) for scan in self.usual)
        return [(scan, score.detail) for scan, score in scores if score and score.detail]

    def harmed(self, structure: str, dice_cost: float) -> list[ScanSummary]:
        """The stressed scans that lost more than this against their plain selves."""
        plain = {scan.measured.fingerprint: scan.metric(structure, "dice") for scan in self.usual}
        return [
            scan
            for scan in self.of("stress")
            if plain[scan.measured.fingerprint] - scan.metric(structure, "dice") > dice_cost
        ]


def target_of(model: ModelSettings) -> str:
    """The first structure that is named as a target, or else the first of all."""
    names = [structure.name for structure in model.structures]
    return next(filter(target_type, names), names[0])


def score_bins(score: str) -> Array:
    return CLOSENESS_BINS if score.endswith("distance") else np.asarray(FINE_NATS_BINS)


def patients_of(scans: Sequence[ScanSummary]) -> list[str]:
    return [Patient(scan.patient).key for scan in scans]
