"""What a review, and result.json, record of the prior that a scan was offered."""

from enum import StrEnum

from uqviewer.documents import Document
from uqviewer.imaging.grid import Vector


class Method(StrEnum):
    """How a structure gets its first contour of the day. The values are stored."""

    RIGID = "rigid"
    DEFORMABLE = "deformable"
    #: Carried deformably, and then moved where today's model clearly sees it elsewhere.
    BLEND = "blend"
    #: Drawn by the model, as if there were no prior.
    AFRESH = "afresh"


class PriorUse(Document):
    title: str = ""
    #: By which the store finds the prior again. Empty for a prior that was given as files.
    key: str = ""
    pinned: bool = False
    #: Whether the user picked it, in place of the one that the store found.
    chosen: bool = False
    used: bool
    #: Why it was refused, as sentences.
    reasons: tuple[str, ...] = ()
    #: How alike the two images are after registration: 1 if identical, about 0 if unrelated.
    match: float | None = None
    #: The target's move from the prior to today in the scanners' coordinates, LPS.
    shift_mm: Vector | None = None
    #: Its turn about the left, back and head axes: pitch, yaw and roll.
    rotation_degrees: Vector | None = None
    #: The user's correction of the match, LPS.
    nudge_mm: Vector = (0.0, 0.0, 0.0)
    #: The prior's DICOM frame of reference, and the rigid 4 x 4 move from it, with the nudge.
    frame_uid: str = ""
    to_today: tuple[tuple[float, ...], ...] | None = None
    #: By structure name.
    methods: dict[str, Method] = {}  # noqa: RUF012 (pydantic copies it)
    #: The names of the prior's points and lines, which have no voxels to carry.
    left_out: tuple[str, ...] = ()

    @property
    def nudged_shift_mm(self) -> Vector | None:
        if self.shift_mm is None:
            return None
        x, y, z = map(sum, zip(self.shift_mm, self.nudge_mm, strict=True))
        return x, y, z

    @property
    def text(self) -> str:
        """What the contours started from, or why the prior was refused."""
        prior = "the pinned reference" if self.pinned else "the prior"
        prior += f" ({self.title})" if self.title else ""
        if self.used:
            left_out = f" Points and lines are not carried: {', '.join(self.left_out)}."
            return f"The contours started from {prior}." + left_out * bool(self.left_out)
        return " ".join([f"The model's contours stand: {prior} was not used.", *self.reasons])
