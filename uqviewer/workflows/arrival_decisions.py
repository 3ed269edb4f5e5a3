"""What a person can decide about an arrival or a waiting dispatch. Each decision is logged."""

import getpass
from contextlib import suppress

from uqviewer.errors import UQViewerError
from uqviewer.exchange.ledger import Arrival, Ledger, State, Transaction
from uqviewer.exchange.outbox import Outbox
from uqviewer.exchange.service_log import Notice, ServiceLog

UNFINISHED = (State.RECEIVED, State.HELD, State.FAILED, State.SENDING)
TAKEN_UP = "The receiver takes it up now, or when it next runs."


def release(id: str) -> str:
    """Take a held series as whole, or let its held result go on. Returns what was done."""
    ledger = Ledger()
    with ledger.writing() as writing:
        arrival = find_arrival(writing, id)
        if arrival.state is not State.HELD:
            raise UQViewerError(f"{arrival.title} is {arrival.state}, and not held.")
        # Only the reason that the person has seen is overruled.
        if arrival.is_usable and arrival.result_key and not arrival.doubt:
            arrival, done = arrival.changed(released_key=arrival.result_key), "was released"
        else:
            names = [path.name for path in arrival.folder.glob("*.dcm")]
            confirmed = writing.confirmed_images(arrival.id)
            writing.confirm_images(arrival.id, {name: confirmed.get(name) for name in names})
            arrival, done = arrival.changed(accepted_files=len(names)), "was declared whole"
        _start_again(writing, arrival)
    return f"{_logged(ledger, f'{arrival.title} {done}')} {TAKEN_UP}"


def retry(id: str) -> str:
    """Start again on an arrival that failed or was cancelled."""
    ledger = Ledger()
    with ledger.writing() as writing:
        arrival = find_arrival(writing, id)
        if arrival.state not in (State.FAILED, State.CANCELLED):
            raise UQViewerError(f"{arrival.title} is {arrival.state}, not failed or cancelled.")
        _start_again(writing, arrival)
    return f"{_logged(ledger, f'{arrival.title} was started again')} {TAKEN_UP}"


def cancel(id: str) -> str:
    """Stop work on an arrival, or stop sending a dispatch. No received file is deleted."""
    ledger, id = Ledger(), _as_id(id)
    with ledger.writing() as writing:
        if dispatch := writing.dispatch(id):
            title, waiting = f"Dispatch [{id}]", [dispatch]
        else:
            arrival = find_arrival(writing, id)
            if arrival.state not in UNFINISHED:
                raise UQViewerError(f"{arrival.title} is {arrival.state}; nothing is left to stop.")
            changes = {"state": State.CANCELLED, "revision": arrival.revision + 1}
            writing.put(arrival.changed(**changes, reason="It was cancelled."))
            title, dispatches = arrival.title, writing.dispatches_for(arrival.identity)
            waiting = [each for each in dispatches if each.state is State.SENDING]
        cancelled = [Outbox(ledger).cancel(writing, each) for each in waiting]
    done = _logged(ledger, f"{title} was cancelled")
    return next((each.reason for each in cancelled if each.may_be_stored), done)


def find_arrival(ledger: Transaction, id: str) -> Arrival:
    arrival = ledger.arrival(_as_id(id))
    if not arrival:
        raise UQViewerError(f"There is no arrival {id}; `uqviewer arrivals` lists them.")
    if arrival.is_purged:
        raise UQViewerError(f"{arrival.title} was deleted after the retention time; send it again.")
    return arrival


def _as_id(typed: str) -> str:
    return typed.strip().strip("[]").lower()


def _start_again(ledger: Transaction, arrival: Arrival) -> None:
    ledger.put(arrival.changed(state=State.RECEIVED, reason="", attempts=0))


def _logged(ledger: Ledger, deed: str) -> str:
    user = "an unknown user"
    with suppress(KeyError, OSError, ImportError):
        user = getpass.getuser()
    ServiceLog(ledger)(Notice(f"{deed} by {user}."))
    return f"{deed}."
