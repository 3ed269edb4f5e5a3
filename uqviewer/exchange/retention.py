"""Deleting received files once a site's retention time has passed."""

import time
from pathlib import Path

from uqviewer.exchange import inbox
from uqviewer.exchange.ledger import Arrival, Ledger, State
from uqviewer.exchange.outbox import Outbox
from uqviewer.imaging.scan import Identity

DAY_SECONDS = 24 * 3600
#: In any other state, somebody may still be waiting for it.
FINISHED = (State.KEPT, State.CONTOURED, State.SENT, State.CANCELLED)


def purge(ledger: Ledger, inbox_folder: Path, keep_days: float) -> list[Arrival]:
    """Delete the finished arrivals of patients who have had none for `keep_days`.

    A planning scan or a dose so lasts for as long as the course goes on. The ledger keeps each
    arrival's times, state and verdict, without the patient.
    """
    limit, outbox = time.time() - keep_days * DAY_SECONDS, Outbox(ledger)
    with ledger.reading() as reading:
        arrivals = [each for each in reading.arrivals() if not each.is_purged]
    under_treatment = {each.identity.patient.key for each in arrivals if each.last_received > limit}
    purged = []
    for arrival in arrivals:
        if arrival.inbox_folder != inbox_folder or arrival.state not in FINISHED:
            continue
        if arrival.identity.patient.key in under_treatment:
            continue
        # No file of the series can arrive while the ledger is being written.
        with ledger.writing() as writing:
            if writing.arrival(arrival.id) == arrival:
                inbox.delete(arrival.folder)
                writing.forget_images(arrival.id)
                purged.append(writing.put(arrival.changed(identity=Identity(), is_purged=True)))
    with ledger.writing() as writing:
        for dispatch in writing.dispatches(State.SENT, State.CANCELLED):
            if dispatch.created < limit and not writing.arrivals_of(dispatch.identity):
                outbox.delete_files(dispatch.id)
                writing.delete_dispatch(dispatch.id)
    return purged


def remove_stray_copies(ledger: Ledger) -> None:
    """A program that was killed can leave files in the outbox that nothing will send."""
    outbox = Outbox(ledger)
    for folder in outbox.folder.glob("*"):
        with ledger.reading() as reading:
            dispatch = reading.dispatch(folder.name)
        if dispatch and dispatch.state is not State.SENDING:
            outbox.tidy(dispatch)
        elif not dispatch and time.time() - folder.stat().st_mtime > DAY_SECONDS:
            outbox.delete_files(folder.name)
