"""Which doses there are for a review, and laying one on its scan."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from uqviewer.adaptation.prior_use import PriorUse
from uqviewer.dose.made_up import is_made_up
from uqviewer.dose.placing import ReferenceMatch, placed_on
from uqviewer.errors import UQViewerError
from uqviewer.exchange.ledger import received_files
from uqviewer.formats.files import File
from uqviewer.imaging.dose import Dose, DoseSource
from uqviewer.imaging.scan import Scan

if TYPE_CHECKING:
    from uqviewer.formats.dose import DoseFile

NOT_MOVED = "The dose shares today's coordinates, so it does not follow the prior's match."


def doses_for(scan: Scan, prior: PriorUse | None, beside: Sequence[File]) -> "list[DoseFile]":
    """The RTDOSE files that lie beside a scan or were received, and can be laid on it."""
    # The window imports this module as it starts, and pydicom is slow to import.
    from uqviewer.formats.dose import describe_dose, plan_doses

    received = received_files(scan.identity.patient, "RTDOSE") if scan.dicom else []
    match = reference_match(prior)
    frames = {scan.frame_uid, match.frame_uid if match else ""} - {""}
    found = []
    for file in (*(File(str(path)) for path in received), *beside):
        # A damaged file is reported if the user opens it.
        with suppress(UQViewerError):
            found.append(describe_dose(file))
    return plan_doses(
        [
            each
            for each in found
            if each.frame_uid in frames and each.identity.may_be_patient_of(scan.identity)
        ]
    )


def read_dose(source: Path | File) -> tuple[Dose, DoseSource]:
    """The dose, and what a review keeps to find it again."""
    from uqviewer.formats.dose import open_dose

    dose = open_dose(source)
    return dose, DoseSource(str(Path(str(source)).absolute()), dose.sha256)


def read_dose_again(source: DoseSource, beside: Sequence[File]) -> Dose | None:
    """None if it has gone or changed. One that lay `beside` the scan may have moved with it."""
    path = Path(source.path)
    places: list[Path | File] = [path, *(each for each in beside if each.name == path.name)]
    for file in places:
        with suppress(UQViewerError):
            if (dose := read_dose(file)[0]).sha256 == source.sha256:
                return dose
    return None


def lay_dose(dose: Dose, scan: Scan, prior: PriorUse | None) -> Dose:
    match = reference_match(prior)
    if match and dose.frame_uid in ("", scan.frame_uid) and not is_made_up(dose):
        dose = replace(dose, remarks=(*dose.remarks, NOT_MOVED))
    return placed_on(scan, dose, match)


def reference_match(prior: PriorUse | None) -> ReferenceMatch | None:
    if not (prior and prior.used and prior.frame_uid and prior.to_today):
        return None
    return ReferenceMatch(prior.frame_uid, np.array(prior.to_today))
