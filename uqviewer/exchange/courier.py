"""Sending what waits in the outbox, again and again until it is stored or cancelled."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from filelock import FileLock, Timeout

from uqviewer.errors import UQViewerError
from uqviewer.exchange.inbox import hashed
from uqviewer.exchange.ledger import Dispatch, State
from uqviewer.exchange.outbox import Outbox, record
from uqviewer.exchange.sending import Receipt, Unreachable, send
from uqviewer.exchange.service_log import Notice, explained
from uqviewer.formats.files import File
from uqviewer.imaging.counting import counted
from uqviewer.network_settings import Destination
from uqviewer.review.store.store import Store
from uqviewer.settings import Site

# Beyond this many files, the answer counts them and does not name each.
MOST_NAMED = 3
POLL_SECONDS = 0.5
#: The wait between attempts doubles from the first of these to the second.
RETRY_SECONDS = (1, 30)


@dataclass(frozen=True, kw_only=True)
class Attempted(Notice):
    """A dispatch was stored, or failed for a new reason."""

    dispatch: Dispatch
    receipts: tuple[Receipt, ...] = ()


class Courier:
    """Works from when it is made until `close`. Several programs may serve one outbox.

    A destination that `site` has by name is reached at the address that `site` gives it, so that
    correcting the settings also mends what is waiting.
    """

    def __init__(self, outbox: Outbox, site: Site, report: Callable[[Notice], None]) -> None:
        self.site, self._outbox, self._report = site, outbox, report
        self._ledger = outbox.ledger
        #: One for each destination, so that one which hangs holds up no other.
        self._threads: dict[str, threading.Thread] = {}
        self._last_fault = ""
        self._closing, self._woken = threading.Event(), threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def wake(self) -> None:
        self._woken.set()

    def close(self) -> None:
        """An attempt that is under way gets a moment to end. If it does not, it is repeated."""
        self._closing.set()
        self.wake()
        self._watcher.join()
        for thread in self._threads.values():
            thread.join(1)

    def _watch(self) -> None:
        while not self._closing.is_set():
            self._woken.clear()
            self._guarded(self._start_threads)
            self._woken.wait(POLL_SECONDS)

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            if (text := f"Sending is held up. {explained(error)}") != self._last_fault:
                self._last_fault = text
                self._report(Notice(text, is_fault=True))
            self._closing.wait(RETRY_SECONDS[0])

    def _start_threads(self) -> None:
        for route in {_route(each.destination) for each in self._due()}:
            if route not in self._threads or not self._threads[route].is_alive():
                work = partial(self._serve, route)
                thread = threading.Thread(target=self._guarded, args=(work,), daemon=True)
                self._threads[route] = thread
                thread.start()

    def _due(self, route: str | None = None) -> list[Dispatch]:
        with self._ledger.reading() as ledger:
            waiting = ledger.dispatches(State.SENDING)
        now = time.time()
        # A time too far ahead means that the clock was put back.
        return [
            each
            for each in waiting
            if not now < each.next_attempt <= now + RETRY_SECONDS[1]
            and route in (None, _route(each.destination))
        ]

    def _serve(self, route: str) -> None:
        lock = FileLock(self._ledger.own_file("locks", f"{route}.lock"), blocking=False)
        with suppress(Timeout), lock:
            while (due := self._due(route)) and not self._closing.is_set():
                try:
                    self._attempt(due[0])
                except Unreachable as error:
                    for each in due:
                        self._conclude(each.id, str(error))
                except Exception as error:
                    self._conclude(due[0].id, explained(error))

    def _attempt(self, dispatch: Dispatch) -> None:
        destination, certificates = dispatch.destination, dispatch.certificates
        for each in self.site.destinations:
            if destination.name and each.is_same_system(destination):
                destination, certificates = each, self.site.tls
        paths = [path for path in self._outbox.files(dispatch) if path.name not in dispatch.stored]
        if len(paths) + len(dispatch.stored) < len(dispatch.kinds):
            raise UQViewerError("Its files are gone from the outbox; cancel it, and send anew.")

        def may_start() -> bool:
            with self._ledger.writing() as ledger:
                current = ledger.dispatch(dispatch.id)
                if not current or current.state is not State.SENDING:
                    return False
                ledger.put(current.changed(may_be_stored=True, destination=destination))
                return True

        files = [File(str(path)) for path in paths]
        if receipts := send(files, destination, dispatch.own_title, certificates, may_start):
            refused = [each for each in receipts if not each.stored]
            problem = refused and f"{destination.title} did not store it: {refused[0].status}."
            self._conclude(dispatch.id, problem or "", tuple(receipts))

    def _conclude(self, id: str, problem: str, receipts: tuple[Receipt, ...] = ()) -> None:
        with self._ledger.writing() as ledger:
            before = ledger.dispatch(id)
            if not before or (problem and before.state is not State.SENDING):
                return
            statuses = ", ".join(f"{each.name}: {each.status}" for each in receipts)
            if len(receipts) > MOST_NAMED:
                answers = Counter(each.status for each in receipts)
                statuses = ", ".join(f"{counted(n, 'file')}: {s}" for s, n in answers.items())
            wait_seconds = min(RETRY_SECONDS[0] * 2 ** min(before.attempts, 16), RETRY_SECONDS[1])
            dispatch = before.changed(
                state=State.SENDING if problem else State.SENT,
                reason=problem or f"{before.destination.title} stored it ({statuses}).",
                stored=(*before.stored, *(each.name for each in receipts if each.stored)),
                attempts=before.attempts + 1,
                next_attempt=time.time() + wait_seconds,
            )
            record(ledger, dispatch)
            arrivals = ledger.arrivals_of(dispatch.identity)
        if not problem:
            self._outbox.tidy(dispatch)
            self._tell_store(dispatch)
        if not problem or dispatch.reason != before.reason:
            what = f"Dispatch [{id}]" + "".join(f" for {each.title}" for each in arrivals[-1:])
            text = f"{what}: {dispatch.reason}"
            text += " It will be tried again until it is stored or cancelled." if problem else ""
            sender = arrivals[-1].sender if arrivals else ""
            self._report(
                Attempted(text, bool(problem), sender, dispatch=dispatch, receipts=receipts)
            )

    def _tell_store(self, dispatch: Dispatch) -> None:
        if review := dispatch.review:
            store, title = Store(self._ledger.folder.parent), dispatch.destination.title
            try:
                store.mark_sent(review.key, review.mask_hashes, title, review.is_approved)
            except UQViewerError as error:
                text = f"Dispatch [{dispatch.id}] was stored, and its review does not say so."
                self._report(Notice(f"{text} {error}", is_fault=True))


def _route(destination: Destination) -> str:
    address = destination.ae_title, destination.host, destination.port
    return hashed(destination.name.casefold() or address)
