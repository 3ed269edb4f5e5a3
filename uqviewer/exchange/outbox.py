"""The queue of files that are to be sent. It keeps its own copy of each, and knows no network."""

import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from uqviewer.errors import UQViewerError
from uqviewer.exchange.ledger import Arrival, Dispatch, Ledger, ReviewedContours, State, Transaction
from uqviewer.formats.dicom.pixels import plain_errors
from uqviewer.formats.dicom.values import parse, text
from uqviewer.formats.files import File
from uqviewer.formats.kinds import Format
from uqviewer.formats.output import flush_to_disk, staged
from uqviewer.imaging.scan import Identity
from uqviewer.network_settings import Destination
from uqviewer.review.store.access import make_folder
from uqviewer.settings import Site


class Outbox:
    def __init__(self, ledger: Ledger | None = None) -> None:
        self.ledger = ledger or Ledger()
        self.folder = self.ledger.folder / "outbox"

    def add(
        self,
        files: Sequence[Path],
        identity: Identity,
        destination: Destination,
        site: Site,
        review: ReviewedContours | None = None,
    ) -> Dispatch:
        """Send these contours of the scan with this identity, and keep trying.

        They replace any of the same kind that still wait to go to the same destination.
        """
        with self.ledger.writing() as ledger:
            dispatch = self.prepare(files, identity, destination, site).changed(review=review)
            replaced = [
                each
                for each in ledger.dispatches_for(identity)
                if each.state is State.SENDING
                and each.destination.is_same_system(destination)
                and (each.result_key or set(each.kinds) <= set(dispatch.kinds))
            ]
            for each in replaced:
                reason = "Later contours took its place."
                ledger.put(each.changed(state=State.CANCELLED, reason=reason))
            record(ledger, dispatch)
        for each in replaced:
            self.tidy(each)
        return dispatch

    def prepare(
        self, files: Sequence[Path], identity: Identity, destination: Destination, site: Site
    ) -> Dispatch:
        """Copy the files. Nothing is sent until the dispatch is recorded in the ledger."""
        dispatch = Dispatch(
            id=token_hex(6),
            identity=identity,
            destination=destination,
            own_title=site.ae_title,
            certificates=site.tls,
            kinds=tuple(map(_sop_class, files)),
            created=time.time(),
        )
        make_folder(self.folder)
        make_folder(self.folder / dispatch.id)
        with staged(self.folder / dispatch.id) as scratch:
            for path in files:
                shutil.copyfile(path, scratch / path.name)
        with suppress(OSError):
            flush_to_disk(self.folder)
        return dispatch

    def files(self, dispatch: Dispatch) -> list[Path]:
        """Images go before the structure set that refers to them."""
        found = (self.folder / dispatch.id).glob("[!.]*")
        return sorted(found, key=lambda path: (path.name == Format.RTSTRUCT.file_name, path))

    def cancel(self, ledger: Transaction, dispatch: Dispatch) -> Dispatch:
        if dispatch.state is not State.SENDING:
            raise UQViewerError("Those contours are no longer waiting to be sent.")
        reason = "The sending was cancelled."
        if dispatch.may_be_stored:
            reason += " The destination may have stored the contours already."
        cancelled = dispatch.changed(state=State.CANCELLED, reason=reason)
        self.tidy(record(ledger, cancelled))
        return cancelled

    def tidy(self, dispatch: Dispatch) -> None:
        """A forwarded result stays, so that a resend of its series gets the very same files."""
        if not dispatch.result_key:
            self.delete_files(dispatch.id)

    def delete_files(self, id: str) -> None:
        shutil.rmtree(self.folder / id, ignore_errors=True)


def record(ledger: Transaction, dispatch: Dispatch) -> Dispatch:
    """Store the dispatch, and show its state in the arrival whose contours it carries."""
    ledger.put(dispatch)
    waiting = [e for e in ledger.dispatches_for(dispatch.identity) if e.state is State.SENDING]
    shown = waiting[-1] if waiting else dispatch
    # An arrival that has had more files since keeps the state that they gave it.
    follows = {State.CONTOURED, State.SENDING, State.SENT, State.CANCELLED}
    if shown.state is State.SENDING:
        follows |= {State.HELD, State.FAILED}
    for arrival in ledger.arrivals_of(dispatch.identity):
        if arrival.state in follows and arrival.is_usable:
            ledger.put(arrival.changed(state=shown.state, reason=shown.reason))
    return dispatch


def withdraw_forwarding(ledger: Transaction, arrival: Arrival, reason: str) -> None:
    """Stop an unreviewed result that has not left yet."""
    for each in ledger.dispatches_for(arrival.identity):
        if each.state is State.SENDING and each.result_key:
            ledger.put(each.changed(state=State.CANCELLED, reason=reason))


def _sop_class(path: Path) -> str:
    file = File(str(path))
    with plain_errors(file), file.open() as stream:
        if kind := text(parse(stream, stop_before_pixels=True), "SOPClassUID"):
            return kind
    raise UQViewerError(f"{path} is not a DICOM file; export an RT Structure Set or a SEG.")
