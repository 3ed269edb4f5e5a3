"""Finishing a review in one action: approve it, export it, file its record and send it."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.exchange.ledger import Dispatch, Ledger, ReviewedContours
from uqviewer.exchange.outbox import Outbox
from uqviewer.formats.kinds import Format
from uqviewer.formats.output import require_room, staged
from uqviewer.network_settings import Destination
from uqviewer.review.approval import now
from uqviewer.review.export import file_stem
from uqviewer.review.record import ReviewRecord
from uqviewer.review.store.access import make_folder
from uqviewer.settings import Site, data_folder
from uqviewer.workflows.configuration import require_site_fits
from uqviewer.workflows.exporting import ReviewExport, export_obstacle, is_resampled_for

RECORD_NAME, TRANSVERSE_FOLDER = "record.pdf", "transverse"


@dataclass(frozen=True)
class Filed:
    folder: Path
    #: It is in the outbox, which keeps trying. None if nothing is being sent.
    dispatch: Dispatch | None
    #: What the user must also hear.
    notes: list[str]


def records_folder(site: Site) -> Path:
    """Where finished reviews are filed. A relative setting counts from the data folder."""
    return data_folder() / (site.review.folder or Path("finished")).expanduser()


def destinations_for(record: ReviewRecord, site: Site) -> tuple[Destination, ...]:
    """A planning system can place only contours that refer to DICOM images."""
    return site.destinations if record.scan.dicom else ()


def sign(record: ReviewRecord, site: Site, reviewer: str, reason: str = "") -> bool:
    """Approve all that is not approved yet. Returns False while a second signer is awaited."""
    if obstacle := export_obstacle(record):
        raise UQViewerError(obstacle)
    # Nobody should sign and only then hear that there is nowhere to file it.
    require_room(records_folder(site), [], overwrite=False)
    if not record.is_approved:
        record.approve(list(record.review.structures), reviewer, reason)
    return record.is_approved


def file_and_send(
    review: ReviewExport, record_pdf: bytes, site: Site, destination: Destination | None = None
) -> Filed:
    """Into a new folder, whole or not at all. Any thread may call this."""
    export, notes = review.export, list[str]()
    if not export.remarks.approval:
        raise UQViewerError("The review is not approved; approve every structure first.")
    require_site_fits(site, review.model)
    folder = _new_folder(site, f"{file_stem(export.scan)}_{now():%Y%m%d-%H%M%S}")
    is_resampled = bool(destination and is_resampled_for(destination, export.scan))
    with staged(folder) as scratch:
        if export.scan.dicom:
            notes += export.write(scratch / Format.RTSTRUCT.file_name, Format.RTSTRUCT, site)
        else:
            export.write_label_maps(scratch, site)
        if is_resampled:
            # Its notes repeat the others, without their advice to use this very export.
            notes = review.write_transverse(scratch / TRANSVERSE_FOLDER, site)
        (scratch / RECORD_NAME).write_bytes(record_pdf)
    if not destination:
        return Filed(folder, None, notes)
    hashes = {each.id: each.mask.sha256 for each in export.structures}
    contours = ReviewedContours(key=review.record.key, mask_hashes=hashes, is_approved=True)
    files = list((folder / TRANSVERSE_FOLDER if is_resampled else folder).glob("*.dcm"))
    try:
        dispatch = Outbox().add(files, export.scan.identity, destination, site, contours)
    except UQViewerError as error:
        return Filed(folder, None, [f"The contours were NOT SENT. {error}", *notes])
    return Filed(folder, dispatch, notes)


def delivery_of(dispatch: Dispatch) -> Dispatch:
    """How the sending stands now."""
    with Ledger().reading() as ledger:
        return ledger.dispatch(dispatch.id) or dispatch


def _new_folder(site: Site, name: str) -> Path:
    parent = records_folder(site)
    try:
        # Within the data folder it is as private as the store. Elsewhere, the site decides.
        if not site.review.folder:
            make_folder(parent)
    except OSError as error:
        raise UQViewerError(
            f"Cannot make {parent} ({os_reason(error)}); check its rights."
        ) from error
    folders = (parent / (name if n == 1 else f"{name}_{n}") for n in count(1))
    return next(each for each in folders if not each.exists())
