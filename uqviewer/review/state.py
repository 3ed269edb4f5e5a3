"""A review at one moment. It never changes, so the store can write it on another thread."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import EMPTY, BoxedMask
from uqviewer.imaging.structures import Source, Structure
from uqviewer.review.approval import Approval
from uqviewer.review.edits import Action, Edit

#: "edited" is the model's contour once it is corrected, and "manual" is drawn from nothing.
Origin = Literal["model", "edited", "manual", "imported", "carried", "derived"]


@dataclass(frozen=True)
class ReviewState:
    grid: Grid
    #: What the history starts from: the model's contours, and the site's template.
    start: tuple[Structure, ...]
    #: Whether `start` holds a prediction.
    has_model: bool
    history: tuple[Edit, ...]
    #: How many of the edits are in force. The rest can be redone.
    done: int
    #: What the edits in force make of `start`.
    structures: tuple[Structure, ...]
    locked: frozenset[int] = frozenset()
    hidden: frozenset[int] = frozenset()
    approvals: Mapping[int, Approval] = field(default_factory=dict)
    #: Accepted findings that no edit of the history accounts for.
    accepted_at_start: frozenset[str] = frozenset()

    def model_mask(self, id: int) -> BoxedMask:
        """As the model drew it."""
        return next((s.mask for s in self.start if s.id == id and s.is_of_model), EMPTY)

    def origin(self, structure: Structure) -> Origin:
        drawn = self.model_mask(structure.id)
        if structure.source is Source.MODEL and self.has_model and drawn == structure.mask:
            return "model"
        origins: dict[Source, Origin] = {
            Source.MODEL: "edited" if drawn else "manual",
            Source.DRAWN: "manual",
            Source.IMPORTED: "imported",
            Source.CARRIED: "carried",
            Source.DERIVED: "derived",
        }
        return origins[structure.source]

    @property
    def has_work(self) -> bool:
        """Whether the user has decided anything that a new prediction could change."""
        edits = any(edit.action is not Action.CARRY for edit in self.history)
        return bool(edits or self.approvals or self.locked or self.accepted_at_start)

    @property
    def is_approved(self) -> bool:
        """Whether every structure has all the signatures that it needs, for its present mask."""
        given = [self.approval(each) for each in self.structures]
        return bool(given) and all(each and each.is_complete for each in given)

    def approval(self, structure: Structure) -> Approval | None:
        """None unless it was given for this very mask."""
        given = self.approvals.get(structure.id)
        return given if given and given.mask_sha256 == structure.mask.sha256 else None
