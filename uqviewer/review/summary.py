"""A stored review in a few numbers, for lists and control charts. It holds no volumes."""

from datetime import datetime
from functools import lru_cache

from pydantic import Field

from uqviewer.adaptation.prior_use import PriorUse
from uqviewer.documents import Document
from uqviewer.imaging.agreement import added_path_length_mm
from uqviewer.imaging.boxes import joined
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.structures import Structure
from uqviewer.review.approval import Approval
from uqviewer.review.state import Origin, ReviewState
from uqviewer.triage.verdict import Level


class EditSize(Document):
    """The contour as it stands, against the model's."""

    volume_ml: float
    origin: Origin
    #: None where no model has drawn it.
    model_volume_ml: float | None
    #: Added and removed together.
    changed_ml: float
    added_path_length_mm: float


def edit_size(state: ReviewState, structure: Structure) -> EditSize:
    drawn, voxel_ml = state.model_mask(structure.id), state.grid.voxel_ml
    changed, path_mm = 0, 0.0
    if structure.is_of_model:
        changed, path_mm = _changes(drawn, structure.mask, state.grid)
    return EditSize(
        volume_ml=structure.mask.count * voxel_ml,
        origin=state.origin(structure),
        model_volume_ml=drawn.count * voxel_ml
        if state.has_model and structure.is_of_model
        else None,
        changed_ml=changed * voxel_ml,
        added_path_length_mm=path_mm,
    )


@lru_cache(maxsize=8)
def _changes(drawn: BoxedMask, final: BoxedMask, grid: Grid) -> tuple[int, float]:
    changed = drawn ^ final
    box = (changed.box[0], *joined(drawn.box, final.box)[1:])
    return changed.count, added_path_length_mm(
        drawn.within(box), final.within(box), grid.spacing_mm
    )


class StructureSummary(EditSize):
    approval: Approval | None
    open_findings: int
    #: The model's name for it, or "" if the model does not draw it. None in a version 1 summary.
    model_name: str | None = None

    @property
    def is_approved(self) -> bool:
        return bool(self.approval and self.approval.is_complete)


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
    #: By their present names.
    structures: dict[str, StructureSummary]
    prior: PriorUse | None = None

    @property
    def model_structures(self) -> dict[str, StructureSummary]:
        """Those that the model draws, by the model's names."""
        return {
            each.model_name or name: each
            for name, each in self.structures.items()
            if each.model_name != ""
        }

    @property
    def approved(self) -> bool:
        return bool(self.structures) and all(s.is_approved for s in self.structures.values())

    @property
    def state(self) -> str:
        signed = sum(bool(structure.approval) for structure in self.structures.values())
        if self.approved:
            return "Approved"
        if signed and signed == len(self.structures):
            return "Awaits a second signer"
        if signed:
            return f"{signed} of {len(self.structures)} approved"
        return "Edited, not approved" if self.edits else "Not approved"
