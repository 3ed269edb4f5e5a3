"""Whether a dose belongs with a scan or a structure set."""

from dataclasses import replace
from typing import NamedTuple

from uqviewer.dose.made_up import is_made_up
from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.boxes import box_round, is_empty
from uqviewer.imaging.dose import Dose
from uqviewer.imaging.grid import CORNERS
from uqviewer.imaging.scan import Identity, Scan

BY_POSITION = "Nothing but its coordinates ties the dose to this patient; check that it is theirs."


class ReferenceMatch(NamedTuple):
    """The rigid match from the scan that the reference plan was made on."""

    frame_uid: str
    #: 4 x 4, in LPS millimetres.
    to_today: Array


def tied(dose: Dose, identity: Identity | None, frame_uid: str) -> Dose:
    """Refuse another patient's dose or another frame's, and remark where neither can be told."""
    _require_same_patient(dose, identity)
    if dose.frame_uid and frame_uid and dose.frame_uid != frame_uid:
        raise UQViewerError(
            f"The dose in {dose.name} lies in another frame of reference. If it is the reference "
            "plan's, pin that plan's scan as the reference in the window's Fraction menu; "
            "otherwise choose another dose."
        )
    if (dose.frame_uid and frame_uid) or is_made_up(dose):
        return dose
    return replace(dose, remarks=tuple(dict.fromkeys([*dose.remarks, BY_POSITION])))


def placed_on(scan: Scan, dose: Dose, match: ReferenceMatch | None = None) -> Dose:
    """A dose in the frame of the reference plan's scan follows that scan's match to this one."""
    identity = scan.identity if scan.dicom else None
    if match and dose.frame_uid == match.frame_uid != scan.frame_uid:
        dose = dose.carried(match.to_today, scan.frame_uid)
    dose = tied(dose, identity, scan.frame_uid)
    corners = scan.grid.to_indices(dose.grid.to_patient_mm(CORNERS * dose.grid.shape - 0.5))
    if is_empty(box_round(corners, scan.grid.shape)):
        raise UQViewerError(f"The dose in {dose.name} lies outside the scan; choose another dose.")
    return dose


def _require_same_patient(dose: Dose, identity: Identity | None) -> None:
    if dose.identity and identity and not dose.identity.may_be_patient_of(identity):
        raise UQViewerError(
            f"The dose in {dose.name} is another patient's (the ID or name differs); "
            "choose this patient's dose."
        )
