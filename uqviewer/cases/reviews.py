"""The reviews in the store whose structures are all approved."""

from functools import partial
from pathlib import Path

from uqviewer.cases.case import Case
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.regions import Contours, Patch, Region, patches_of
from uqviewer.imaging.scan import Scan
from uqviewer.review.record import review_key
from uqviewer.review.store.store import SHORT_KEY, Store


def approved_reviews(store: Store) -> list[Case]:
    summaries = [each for each in store.summaries() if each.approved and not each.synthetic]
    if not summaries:
        raise UQViewerError(
            "No stored review has all of its structures approved; approve some in the window."
        )
    return [
        Case(
            name=summary.key[:SHORT_KEY],
            # A file that names no patient has only its path to tell it from the others.
            patient=summary.patient_id or summary.patient_name or summary.source,
            split="",
            place=f"Review {summary.key[:SHORT_KEY]}",
            image=Path(summary.source),
            series=summary.series_id,
            numbering={name: (value,) for value, name in enumerate(summary.structures, start=1)},
            stored=partial(_approved, store, summary.key, list(summary.structures)),
        )
        for summary in sorted(summaries, key=lambda each: each.key)
    ]


def _approved(store: Store, key: str, names: list[str], scan: Scan) -> Contours:
    if review_key(scan, names) != key:
        raise UQViewerError(
            f"{scan.identity.source} no longer holds the scan that was reviewed; restore it, "
            "or delete the review."
        )
    review = store.contours(key)
    # A window may be editing it while the cases are being read.
    if len(review.approvals) < len(names):
        raise UQViewerError("Its approval has been withdrawn; run this again.")
    values = range(1, len(names) + 1)
    drawn = zip(values, names, patches_of(review.labels, values), strict=True)
    return Contours(
        key, tuple(Region(n, name, draw=partial(_as_is, patch)) for n, name, patch in drawn)
    )


def _as_is(patch: Patch, scan: Scan) -> Patch:
    return patch
