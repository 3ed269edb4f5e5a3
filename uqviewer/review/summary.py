"""A stored review in a few numbers, for lists and control charts. It holds no volumes."""

from datetime import datetime

from pydantic import Field

from uqviewer.documents import Document
from uqviewer.review.review import Approval, Origin
from uqviewer.triage.verdict import Level


class EditSize(Document):
    """The contour as it stands, against the model's."""

    volume_ml: float
    origin: Origin
    #: None where no model has run.
    model_volume_ml: float | None
    #: Added and removed together.
    changed_ml: float
    added_path_length_mm: float


class StructureSummary(EditSize):
    approval: Approval | None
    open_findings: int


class ReviewSummary(Document):
    key: str
    started: datetime
    #: When it last changed.
    time: datetime
    patient_name: str = Field(repr=False)
    patient_id: str = Field(repr=False)
    acquired: str = Field(repr=False)
    description: str = Field(repr=False)
    synthetic: bool
    source: str = Field(repr=False)
    series_id: str
    #: These five are None where no model has run.
    model_name: str | None
    model_sha256: str | None
    verdict: Level | None
    undecided_mi: float | None
    mean_mi: float | None
    profile_name: str
    #: The thresholds that differ from the profile's, by name.
    moved_thresholds: dict[str, float]
    #: Time at work, without pauses.
    review_seconds: float
    edits: int
    structures: dict[str, StructureSummary]

    @property
    def approved(self) -> bool:
        return all(structure.approval for structure in self.structures.values())

    @property
    def state(self) -> str:
        approved = sum(bool(structure.approval) for structure in self.structures.values())
        if approved:
            return "Approved" if self.approved else f"{approved} of {len(self.structures)} approved"
        return "Edited, not approved" if self.edits else "Not approved"
