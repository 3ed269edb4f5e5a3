"""Sending a review's contours through the outbox, which keeps trying."""

from collections.abc import Sequence

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.exchange.ledger import Dispatch, Ledger, ReviewedContours, State
from uqviewer.exchange.outbox import Outbox
from uqviewer.exchange.service_log import Notice, ServiceLog
from uqviewer.formats.kinds import Format
from uqviewer.formats.scratch import scratch_folder
from uqviewer.network_settings import Destination
from uqviewer.review.record import ReviewRecord
from uqviewer.settings import Site
from uqviewer.workflows.configuration import require_site_fits
from uqviewer.workflows.exporting import ReviewExport, is_resampled_for


def contours_of(record: ReviewRecord) -> ReviewedContours:
    """As they stand now. Call it on the review's own thread."""
    state = record.review.state()
    hashes = {each.id: each.mask.sha256 for each in state.structures}
    return ReviewedContours(key=record.key, mask_hashes=hashes, is_approved=state.is_approved)


def queue(
    snapshot: ReviewExport,
    contours: ReviewedContours,
    kind: Format,
    destination: Destination,
    site: Site,
) -> tuple[Dispatch, list[str]]:
    """Write the file, read it back and put it in the outbox. Also returns notes for the user."""
    require_site_fits(site, snapshot.model)
    outbox, export = Outbox(), snapshot.export
    try:
        with scratch_folder() as scratch:
            if is_resampled_for(destination, export.scan, kind):
                notes, snapshot = snapshot.write_transverse(scratch, site), snapshot.unapproved()
            else:
                notes = export.write(scratch / kind.file_name, kind, site)
            files = list(scratch.glob("*.dcm"))
            dispatch = outbox.add(files, export.scan.identity, destination, site, contours)
    except OSError as error:
        raise UQViewerError(
            f"Cannot prepare the file to send ({os_reason(error)}); free some disk space."
        ) from error
    text = f"Dispatch [{dispatch.id}] to {destination.title}: {snapshot.outcome('Queued')}."
    ServiceLog(outbox.ledger)(Notice(text))
    return dispatch, notes


def look_up(id: str) -> Dispatch | None:
    with Ledger().reading() as ledger:
        return ledger.dispatch(id)


def outdated(waiting: Sequence[Dispatch], record: ReviewRecord) -> list[Dispatch]:
    """Those that would deliver contours, or an approval, which the review no longer has."""
    own = [each for each in waiting if each.review and each.review.key == record.key]
    if not own:
        return []
    now = contours_of(record)
    return [
        each
        for each in own
        if each.review
        and (
            each.review.mask_hashes != now.mask_hashes or each.review.is_approved > now.is_approved
        )
    ]


def withdraw(dispatches: Sequence[Dispatch]) -> list[str]:
    """Stop those that are still waiting, and return a sentence on each for the user."""
    outbox, sentences = Outbox(), []
    for id in (each.id for each in dispatches):
        with outbox.ledger.writing() as ledger:
            dispatch = ledger.dispatch(id)
            if not dispatch or dispatch.state is not State.SENDING:
                continue
            cancelled = outbox.cancel(ledger, dispatch)
        ServiceLog(outbox.ledger)(Notice(f"Dispatch [{id}] was cancelled, as its review changed."))
        sentences.append(
            f"The review has changed since you sent it to {dispatch.destination.title}, which had "
            f"not confirmed it yet. {cancelled.reason} Send it again when you are done."
        )
    return sentences
