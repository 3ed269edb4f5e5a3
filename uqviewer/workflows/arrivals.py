"""From a series that arrives over DICOM to its contours, and on to a destination.

`uqviewer receive` and the window both run this. Each step is recorded in the ledger before the
next begins, so whatever a stopped receiver leaves is finished by the next one.
"""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from secrets import token_hex

from filelock import Timeout

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.exchange import retention
from uqviewer.exchange.forwarding import forward, objection_to
from uqviewer.exchange.inbox import hashed
from uqviewer.exchange.intake import Intake
from uqviewer.exchange.ledger import Arrival, Ledger, State, Transaction
from uqviewer.exchange.outbox import Outbox, record, withdraw_forwarding
from uqviewer.exchange.receiver_locks import lock_of
from uqviewer.exchange.receiving import Receiver
from uqviewer.exchange.service_log import Notice, ServiceLog, explained
from uqviewer.exchange.sorting import Sorted, sort
from uqviewer.exchange.tls import tls_context
from uqviewer.formats.output import require_room
from uqviewer.imaging.counting import counted
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.tg263 import tg263_remark
from uqviewer.network_settings import Destination
from uqviewer.review.store.access import make_folder
from uqviewer.selection.companions import load_scan
from uqviewer.settings import Site, data_folder
from uqviewer.workflows.arrival_progress import Contoured, Outcome, SetAside
from uqviewer.workflows.arrival_results import Contourer, Interrupted, ResultFolders
from uqviewer.workflows.last_check import check_notice, has_failed

POLL_SECONDS = 0.1
REST_AFTER_SECONDS = 120
PURGE_EVERY_SECONDS = 3600
#: A series that takes the receiver down with it must not do so for ever.
MAX_ATTEMPTS = 5
#: The site settings that decide what a result holds, beside its model and profile.
IN_RESULTS = {"structures", "template", "derived"}


class ArrivalService:
    """Listens from when it is made until `close`. `run` does the rest of the work.

    `report` hears every Notice, on any thread. A Courier must serve the outbox for results to
    reach `destination`; `queued` is called when there is something for it. Before each
    series, `renewed` is given the contourer, and returns another if the settings have changed.
    """

    def __init__(
        self,
        site: Site,
        contourer: Contourer,
        report: Callable[[Notice], object],
        destination: Destination | None = None,
        queued: Callable[[], object] = lambda: None,
        renewed: Callable[[Contourer], Contourer] = lambda contourer: contourer,
    ) -> None:
        self.site, self.contourer, self._renewed = site, contourer, renewed
        self._destination, self._queued = destination, queued
        if destination and not (isinstance(contourer, ResultFolders) and contourer.dicom_names):
            raise UQViewerError("Only DICOM can be sent; add rtstruct or seg to --format.")
        if destination and destination.tls:
            tls_context(site.tls, server=False)
        self.ledger = Ledger()
        self.inbox = (site.receive.inbox or data_folder() / "inbox").absolute()
        self._log = ServiceLog(self.ledger, report)
        self._station, self._owner = f"{contourer.kind} as {site.ae_title}", token_hex(6)
        self._closing, self._running = threading.Event(), threading.Lock()
        self._last_fault = ""
        self._busy_at = self._purge_at = time.monotonic()
        self._intake = Intake(
            self.ledger, site.receive, self.inbox, self._station, self._owner, self._log
        )
        with ExitStack() as cleanup:
            self._claim_folders(cleanup)
            self.receiver = Receiver(site, self._intake, self._log)
            self._cleanup = cleanup.pop_all()

    def use(self, contourer: Contourer) -> None:
        """What is being contoured is started again with the new one."""
        earlier, self.contourer = self.contourer, contourer
        earlier.rest()

    def run(self, until: Callable[[], bool] = lambda: False) -> None:
        """Until `close` is called on another thread, or `until` says so."""
        with self._running:
            self._announce()
            while not (self._closing.is_set() or until()):
                try:
                    self._work(until)
                    self._last_fault = ""
                except Exception as error:
                    # Later series must still be heard of.
                    if (text := f"Receiving is held up. {explained(error)}") != self._last_fault:
                        self._last_fault = text
                        self._log(Notice(text, is_fault=True))
                self._closing.wait(POLL_SECONDS)

    def close(self) -> None:
        self._closing.set()
        self.receiver.close()
        self.contourer.rest()
        with self._running:
            self.contourer.rest()
            self._cleanup.close()
        self._log(Notice("Stopped listening."))

    def _claim_folders(self, cleanup: ExitStack) -> None:
        try:
            make_folder(self.inbox)
            require_room(self.inbox, [], overwrite=False)
        except OSError as error:
            raise UQViewerError(
                f"Cannot make the inbox {self.inbox} ({os_reason(error)}); choose another."
            ) from error
        # A ledger that cannot be written is reported now, and not when a patient is waiting.
        with self.ledger.writing():
            lock = lock_of(self.ledger, self._owner)
            cleanup.callback(Path(lock.lock_file).unlink, missing_ok=True)
            cleanup.enter_context(lock)

    def _announce(self) -> None:
        tls = " with TLS" if self.site.receive.tls else ""
        to = f" Results go to {self._destination.title}." if self._destination else ""
        self._log(Notice(f"Started as {self.receiver.title}{tls}.{to}"))
        self._announce_configuration()

    def _announce_configuration(self) -> None:
        configuration = self.contourer.configuration
        site = configuration.site
        self._log(Notice(f"{configuration.provenance.text}."))
        # The window has its own place for this.
        if isinstance(self.contourer, ResultFolders) and (
            notice := check_notice(configuration.provenance)
        ):
            self._log(Notice(notice, is_fault=True))
        of_model = [structure.name for structure in configuration.model.settings.structures]
        for name in (*of_model, *site.template, *site.derived):
            if remark := tg263_remark(site.style(name).name or name):
                self._log(Notice(remark))

    def _work(self, until: Callable[[], bool]) -> None:
        self.receiver.end_dead_connections()
        self._intake.forget_finished()
        with self.ledger.reading() as ledger:
            received = [
                each
                for each in ledger.arrivals(State.RECEIVED)
                if (each.station, each.inbox_folder) == (self._station, self.inbox)
            ]
        for each in received:
            if self._closing.is_set() or until():
                return
            if each.owner != self._owner:
                self._take_over(each)
                continue
            self.contourer.prepare()
            arrival = self._intake.take_if_quiet(each.id)
            if arrival and arrival.state is State.RECEIVED:
                self._follow_settings()
                self._handle(arrival)
            self._busy_at = time.monotonic()
        if time.monotonic() - self._busy_at > REST_AFTER_SECONDS:
            self.contourer.rest()
        if time.monotonic() >= self._purge_at:
            self._purge_at = time.monotonic() + PURGE_EVERY_SECONDS
            self._purge()

    def _follow_settings(self) -> None:
        """While the settings cannot be used, this raises and the arrival waits."""
        if (latest := self._renewed(used := self.contourer)) is not used:
            self.use(latest)
            self._log(Notice("The settings have changed."))
            self._announce_configuration()

    def _take_over(self, arrival: Arrival) -> None:
        lock = lock_of(self.ledger, arrival.owner)
        with suppress(Timeout):
            with lock:
                self._intake.resume(arrival)
            Path(lock.lock_file).unlink(missing_ok=True)
            text = f"{arrival.title} is taken up again, after the receiver had stopped."
            self._log(Notice(text, sender=arrival.sender))

    def _purge(self) -> None:
        retention.remove_stray_copies(self.ledger)
        if days := self.site.receive.keep_days:
            for arrival in retention.purge(self.ledger, self.inbox, days):
                self._log(Notice(f"{arrival.title} was deleted after {days:g} days."))

    def _handle(self, arrival: Arrival) -> None:
        contourer = self.contourer
        try:
            wanted = contourer.configuration.model.settings.input
            found = sort(self.ledger, arrival, wanted, self.site.receive.forward_when_idle)
            if found.study and found.series:
                self._contour(arrival, found, contourer)
            else:
                self._set_aside(arrival, found)
        except Interrupted:
            return
        except Exception as error:
            reason = f"It was not contoured. {explained(error)}"
            with suppress(Interrupted):
                self._set_aside(arrival, Sorted({"state": State.FAILED, "reason": reason}, True))

    def _set_aside(self, arrival: Arrival, found: Sorted) -> None:
        with self.ledger.writing() as ledger:
            arrival = ledger.put(_unchanged(ledger, arrival).changed(**found.changes))
            if found.is_companion:
                _wake_readers_of(ledger, arrival)
        text = f"{arrival.title}, {counted(arrival.files, 'file')}, {arrival.state}: "
        self._log(SetAside(text + arrival.reason, found.is_fault, arrival.sender, arrival=arrival))

    def _contour(self, arrival: Arrival, found: Sorted, contourer: Contourer) -> None:
        """The one place where an arrival is contoured."""
        assert found.study
        assert found.series

        def check() -> None:
            if self._closing.is_set() or contourer is not self.contourer:
                raise Interrupted
            with self.ledger.reading() as ledger:
                _unchanged(ledger, arrival, found.companions)

        with self.ledger.writing() as ledger:
            current = _unchanged(ledger, arrival)
            ledger.put(current.changed(**found.changes, attempts=current.attempts + 1))
        if current.attempts >= MAX_ATTEMPTS:
            raise UQViewerError(f"The receiver stopped each of the {MAX_ATTEMPTS} times it tried.")
        settings = contourer.configuration.model.settings
        scan = load_scan(found.study, found.series, settings.input)
        key, outcome = _result_key(scan, contourer), None
        if key != arrival.result_key or not contourer.has_result(arrival):
            outcome = contourer.contour(arrival, scan, check)
            verdict = outcome.assessment.verdict
            against_prior = outcome.result.prior_findings if outcome.result else []
            objection = objection_to(outcome.prediction, verdict, against_prior)
            if not objection and has_failed(contourer.configuration.provenance):
                objection = "the last `uqviewer check` did not pass"
            result = {
                "scan_key": scan.ref.key,
                "result_key": key,
                "result_folder": outcome.folder,
                "model": settings.name,
                "verdict": verdict.level.value,
                "objection": objection,
            }
            # Even if more files have just come, a duplicate must find the result that was kept.
            with self.ledger.writing() as ledger:
                ledger.put((ledger.arrival(arrival.id) or arrival).changed(**result))
        with self.ledger.writing() as ledger:
            current = _unchanged(ledger, arrival, found.companions)
            finished = self._finish(ledger, current.changed(attempts=0), contourer, bool(outcome))
        self._report_result(finished, outcome)
        self._queued()

    def _finish(
        self, ledger: Transaction, arrival: Arrival, contourer: Contourer, is_new: bool
    ) -> Arrival:
        arrival = ledger.put(arrival.changed(state=State.CONTOURED, reason=arrival.doubt))
        reviewed = [
            each
            for each in ledger.dispatches_for(arrival.identity)
            if not each.result_key and each.state is not State.CANCELLED
        ]
        if reviewed and not is_new and arrival.released_key != arrival.result_key:
            # A duplicate of a scan whose reviewed contours have gone out changes nothing.
            record(ledger, reviewed[-1])
            return arrival
        if not (self._destination and isinstance(contourer, ResultFolders)):
            return arrival
        assert arrival.result_folder
        files = [arrival.result_folder / name for name in contourer.dicom_names]
        outbox, to = Outbox(self.ledger), self._destination
        return forward(
            ledger, arrival, to, lambda: outbox.prepare(files, arrival.identity, to, self.site)
        )

    def _report_result(self, arrival: Arrival, outcome: Outcome | None) -> None:
        place = f" in {arrival.result_folder}" if arrival.result_folder else ""
        what = f"is contoured{place}" if outcome else f"is unchanged, so its result{place} stands"
        verdict = arrival.verdict.replace("_", " ")
        text = f"{arrival.title}, {counted(arrival.files, 'file')}, {what} ({verdict})."
        self._log(Contoured(text, sender=arrival.sender, arrival=arrival, outcome=outcome))
        if arrival.reason:
            text = f"{arrival.title}, {arrival.state}: {arrival.reason}"
            self._log(Notice(text, True, arrival.sender))


def _unchanged(
    ledger: Transaction, arrival: Arrival, companions: Sequence[Arrival] = ()
) -> Arrival:
    """Its present record. Raises if files have come for it, or a person has cancelled it."""
    for each in (*companions, arrival):
        current = ledger.arrival(each.id)
        if not current or current.revision != each.revision:
            raise Interrupted
    assert current
    return current


def _wake_readers_of(ledger: Transaction, companion: Arrival) -> None:
    """The study's scans may have waited for it, or have been contoured with a part of it."""
    for each in ledger.arrivals(State.HELD, State.CONTOURED, State.SENDING, State.SENT):
        if each.study_folder == companion.study_folder and each.is_usable:
            withdraw_forwarding(ledger, each, "More files came for its series.")
            ledger.put(each.changed(state=State.RECEIVED, reason=""))


def _result_key(scan: Scan, contourer: Contourer) -> str:
    """Contours refer to their images by UID, so the same voxels under new UIDs differ."""
    configuration = contourer.configuration
    return hashed(
        [each.ref.key for each in (scan, *scan.companions)],
        [image.instance_uid for image in scan.dicom.images] if scan.dicom else [],
        configuration.provenance.model_dump(exclude={"software_version"}),
        configuration.site.model_dump_json(include=IN_RESULTS, exclude_defaults=True),
        (contourer.sampling.passes, contourer.sampling.seed),
    )
