"""A patient's priors in the review store: finding one, pinning one, and comparing with one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from uqviewer.adaptation.prior import Prior
from uqviewer.adaptation.prior_use import Method, PriorUse
from uqviewer.errors import UQViewerError
from uqviewer.imaging.boxes import bounding_box
from uqviewer.imaging.masks import label_map
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import Role, Structure
from uqviewer.review.comparison import Comparison
from uqviewer.review.state import ReviewState
from uqviewer.review.store.priors import StoredPrior
from uqviewer.review.store.store import Store

NO_IMAGE = (
    "Its image was not stored, and its files are gone; open its scan once, and it can be used."
)


def find_prior(
    store: Store, scan: Scan, used_before: PriorUse | None = None
) -> Prior | PriorUse | None:
    """The patient's prior; or the record of why it cannot be read; or None if there is none.

    With `used_before`, it is that one, even if the patient has had another since.
    """
    if not store.database.exists():
        return None
    try:
        if used_before and not used_before.pinned:
            stored: StoredPrior | None = store.prior(used_before.key)
        else:
            stored = store.prior_for(scan)
    except UQViewerError as error:
        return PriorUse(used=False, reasons=(str(error),))
    if stored is None or (used_before and stored.key != used_before.key):
        return None
    refused = PriorUse(title=stored.title, key=stored.key, used=False, reasons=(NO_IMAGE,))
    return _with_image(store, stored) or refused


def _with_image(store: Store, stored: StoredPrior) -> Prior | None:
    image = stored.image or _scan_from_files(store, stored)
    fields = stored.structures, stored.model_structures, stored.title, stored.key, stored.pinned
    return Prior(image, stored.grid, *fields, stored.frame_uid) if image else None


def _scan_from_files(store: Store, stored: StoredPrior) -> Scan | None:
    """The first version of the store kept no image."""
    # The file readers would slow the window's start.
    from uqviewer.formats.study import open_study

    if (summary := stored.summary) and summary.source:
        with suppress(UQViewerError):
            scan = open_study(summary.source).find(summary.series_id).load()
            for entry in store.entries():
                if entry.key == stored.key:
                    entry.require_scan(scan)
                    return scan
    return None


def pin_review(store: Store, scan: Scan, state: ReviewState) -> str:
    """Pin what is approved here, or is still as a planning system sent it. Returns the title."""

    def may_be_pinned(structure: Structure) -> bool:
        approval = state.approval(structure)
        return structure.is_as_imported or bool(approval and approval.is_complete)

    drawn = [each for each in state.start if each.is_of_model] if state.has_model else []
    return _pin(store, scan, list(filter(may_be_pinned, state.structures)), drawn)


def pin_prior(store: Store, prior: Prior, today: Scan) -> str:
    """Pin a prior that was read from files for the patient of today's scan. Returns the title."""
    identity, own = prior.image.identity, today.identity
    if not identity.patient.may_be(own.patient):
        raise UQViewerError("That scan is of another patient; choose this patient's reference.")
    # A NIfTI file names nobody. If it is a stranger's, the registration refuses it.
    identity = replace(identity, patient_id=own.patient_id, patient_name=own.patient_name)
    return _pin(store, replace(prior.image, identity=identity), prior.structures, ())


def _pin(
    store: Store, scan: Scan, structures: Sequence[Structure], drawn: Sequence[Structure]
) -> str:
    if not any(each.role is Role.TARGET and each.mask and not each.recipe for each in structures):
        raise UQViewerError(
            "A reference needs a target that is approved, or imported and unchanged; "
            "approve or import one first."
        )
    identity = scan.identity
    title = ", ".join(filter(None, [identity.description, identity.acquired])) or "untitled"
    store.pin(scan, structures, title, drawn)
    return title


@dataclass(frozen=True, eq=False)
class EarlierFraction:
    """Another review's contours, ready to be laid over today's."""

    #: All of its contours, approved or not. None if it has no image to register.
    prior: Prior | None
    use: PriorUse
    #: Where the scanners' coordinates put them.
    in_place: Comparison
    #: After a rigid registration round the target. None if that was refused.
    aligned: Comparison | None


def earlier_fraction(
    store: Store, key: str, name: str, scan: Scan, drawn: tuple[Structure, ...]
) -> EarlierFraction:
    """`drawn` is what the model drew today."""
    # These import SimpleITK, which is slow.
    from uqviewer.adaptation.adaptation import adapt
    from uqviewer.adaptation.carrying import Carrier
    from uqviewer.imaging.reslicing import itk_transform

    stored = store.prior(key)
    stored = replace(stored, structures=tuple(store.contours(key).structures.values()))
    prior = _with_image(store, stored)
    numbered = Prior(scan, stored.grid, stored.structures, stored.model_structures)
    masks = {s.id: s.mask for s in numbered.numbered_like(drawn).structures if s.is_of_model}
    volumes_ml = {id: mask.count * stored.grid.voxel_ml for id, mask in masks.items()}

    def placed(carrier: Carrier) -> Comparison:
        moved = {id: carrier.move(mask) for id, mask in masks.items()}
        labels = label_map(moved, scan.grid.shape)
        return Comparison(name, labels, bounding_box(labels), volumes_ml=volumes_ml)

    in_place = placed(Carrier(stored.grid, scan.grid, np.eye(4), itk_transform(np.eye(4))))
    if prior is None:
        return EarlierFraction(None, PriorUse(used=False, reasons=(NO_IMAGE,)), in_place, None)
    adaptation = adapt(prior, scan, drawn)
    aligned = placed(adaptation.carrier(Method.RIGID)) if adaptation.registration else None
    return EarlierFraction(prior, adaptation.use, in_place, aligned)
