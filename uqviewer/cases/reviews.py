"""The reviews in the store whose structures are all approved."""

from functools import partial
from pathlib import Path

from uqviewer.cases.case import Case
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.regions import Contours, Patch, Region
from uqviewer.imaging.scan import Scan
from uqviewer.review.store.listing import Entry
from uqviewer.review.store.store import SHORT_KEY, Store
from uqviewer.review.summary import ReviewSummary


def approved_reviews(store: Store) -> list[Case]:
    """A scan that has several is represented by the last changed."""
    latest = {
        entry.scan_key or entry.key: (entry, summary)
        for entry in reversed(store.entries())
        if (summary := entry.summary) and summary.approved and not summary.synthetic
    }
    if not latest:
        raise UQViewerError(
            "No stored review has all of its structures approved; approve some in the window."
        )
    return [
        Case(
            name=entry.key[:SHORT_KEY],
            # A file that names no patient has only its path to tell it from the others.
            patient=summary.patient_id or summary.patient_name or summary.source,
            split="",
            place=f"Review {entry.key[:SHORT_KEY]}",
            image=Path(summary.source),
            series=summary.series_id,
            numbering={name: (n,) for n, name in enumerate(_names(summary).values(), start=1)},
            stored=partial(_approved, store, entry, _names(summary)),
        )
        for entry, summary in sorted(latest.values(), key=lambda pair: pair[0].key)
    ]


def _names(summary: ReviewSummary) -> dict[str, str]:
    """By each present name, the one to train with: the model's own, even after a renaming."""
    return {name: each.model_name or name for name, each in summary.structures.items()}


def _approved(store: Store, entry: Entry, names: dict[str, str], scan: Scan) -> Contours:
    try:
        entry.require_scan(scan)
    except UQViewerError as error:
        raise UQViewerError(
            f"{scan.identity.source} no longer holds the scan that was reviewed; restore it, "
            "or delete the review."
        ) from error
    state = store.contours(entry.key).state()
    masks = {each.name: Patch(each.mask.box, each.mask.voxels) for each in state.structures}
    # A window may be editing it while the cases are being read.
    if not state.is_approved or masks.keys() != names.keys():
        raise UQViewerError("Its approval has been withdrawn; run this again.")
    regions = (
        Region(n, name, draw=partial(_as_is, masks[present]))
        for n, (present, name) in enumerate(names.items(), start=1)
    )
    return Contours(entry.key, tuple(regions))


def _as_is(patch: Patch, scan: Scan) -> Patch:
    return patch
