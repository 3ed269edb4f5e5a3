"""Every scan that has arrived or has a review, and how far each has come."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property

from uqviewer.errors import UQViewerError
from uqviewer.exchange.ledger import Arrival, State, list_arrivals
from uqviewer.imaging.counting import CountProgress
from uqviewer.imaging.patient import Patient
from uqviewer.review.store.listing import Entry, Note
from uqviewer.review.store.store import Store
from uqviewer.triage.verdict import Level

SENT_UNAPPROVED = "Sent unapproved"


class Stage(StrEnum):
    ARRIVED = "Arrived"
    CONTOURED = "Contoured"
    APPROVED = "Approved"
    SENT = "Sent"


@dataclass(frozen=True, repr=False)
class WorkItem:
    patient: Patient
    fraction: int | None
    acquired: str
    description: str
    changed: datetime
    verdict: Level | None
    stage: Stage
    #: The stage, or words that say more, such as "Contoured, 2 of 3 approved".
    state: str
    #: A sentence, such as why a series is held, or "".
    remark: str
    note: Note | None
    #: It has a stored review, or has come over DICOM, or both.
    entry: Entry | None
    arrival_id: str = ""

    @property
    def id(self) -> str:
        return self.entry.key if self.entry else self.arrival_id

    @cached_property
    def searched_text(self) -> str:
        verdict = self.verdict.replace("_", " ") if self.verdict else ""
        facts = self.patient.title, self.acquired, self.description, verdict, self.state
        return _folded(" ".join((*facts, self.note.text if self.note else "")))


@dataclass(frozen=True)
class Worklist:
    #: The last changed comes first.
    items: Sequence[WorkItem] = ()
    #: Why some may be missing, as sentences.
    problems: Sequence[str] = ()

    def matching(self, typed: str, stages: Iterable[Stage] = Stage) -> list[WorkItem]:
        """Those that hold every typed word, in any case and without accents, or have that ID."""
        words, id_key, wanted = _folded(typed).split(), Patient(typed).id_key, set(stages)
        found = [item for item in self.items if item.stage in wanted]
        by_text = found
        for word in words:
            by_text = [item for item in by_text if word in item.searched_text]
        chosen = set(map(id, by_text))
        return [item for item in found if id(item) in chosen or item.patient.id_key == id_key != ""]


def read_worklist(store: Store, upgrading: CountProgress | None = None) -> Worklist:
    """No image or contour is read. If the store or the ledger fails, the other is still listed."""
    entries, notes, arrivals, problems = [], [], [], []
    try:
        entries, notes = store.entries(upgrading), store.notes()
    except UQViewerError as error:
        problems.append(str(error))
    try:
        arrivals = list_arrivals(store.folder)
    except UQViewerError as error:
        problems.append(str(error))

    items = {entry.key: _of_review(entry) for entry in entries}
    by_id: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_id[entry.patient.id_key].append(entry)
    for arrival in arrivals:
        if arrival.state is State.KEPT or arrival.is_purged:
            continue
        patient = arrival.identity.patient
        course = [each for each in by_id[patient.id_key] if each.patient.may_be(patient)]
        if review := next((each for each in course if _is_review_of(each, arrival)), None):
            items[review.key] = _with_arrival(items[review.key], arrival)
        else:
            note = next((note for who, note in notes if who.is_known_to_be(patient)), None)
            items[arrival.id] = _of_arrival(arrival, course, note)
    ordered = sorted(items.values(), key=lambda item: item.changed, reverse=True)
    for item in ordered:
        # Worked out here, so that the first search does not wait for it.
        _ = item.searched_text
    return Worklist(ordered, problems)


def _of_review(entry: Entry) -> WorkItem:
    summary, remark = entry.summary, ""
    if not summary:
        stage, state = Stage.ARRIVED, entry.problem
    elif entry.delivery and entry.delivery.approved and summary.approved:
        stage, state = Stage.SENT, "Sent"
    elif summary.approved:
        stage, state = Stage.APPROVED, "Approved"
    elif any(structure.volume_ml for structure in summary.structures.values()):
        stage, state = Stage.CONTOURED, f"Contoured, {summary.state.lower()}"
        if entry.delivery:
            state = "Sent, approval withdrawn" if entry.delivery.approved else SENT_UNAPPROVED
    else:
        stage, state = Stage.ARRIVED, "Arrived"
    if entry.delivery:
        early = "" if entry.delivery.approved else " without approval"
        remark = f"These contours were sent to {entry.delivery.destination}{early}."
    return WorkItem(
        entry.patient,
        entry.fraction,
        entry.acquired,
        summary.description if summary else "",
        entry.changed,
        summary.verdict if summary else None,
        stage,
        state,
        remark,
        entry.note,
        entry,
    )


def _is_review_of(entry: Entry, arrival: Arrival) -> bool:
    if arrival.scan_key:
        return arrival.scan_key == entry.scan_key
    # Images that came later may not be in the review.
    same_series = bool(entry.series_uid) and entry.series_uid == arrival.identity.series_uid
    return same_series and arrival.last_received <= entry.changed.timestamp()


def _with_arrival(item: WorkItem, arrival: Arrival) -> WorkItem:
    """Until somebody works on the review, what became of the automatic result says more."""
    item = replace(item, arrival_id=arrival.id)
    if item.entry and item.entry.summary and not (item.entry.has_work or item.entry.delivery):
        return replace(item, state=_state(arrival, item.stage), remark=arrival.reason)
    return item


def _of_arrival(arrival: Arrival, course: list[Entry], note: Note | None) -> WorkItem:
    identity, day = arrival.identity, arrival.identity.acquired[:10]
    earlier_days = {each.fraction for each in course if each.acquired[:10] < day}
    stage = Stage.CONTOURED if arrival.verdict else Stage.ARRIVED
    return WorkItem(
        identity.patient,
        len(earlier_days) + 1 if identity.patient.id_key and day else None,
        identity.acquired,
        identity.description,
        datetime.fromtimestamp(arrival.last_received, UTC).astimezone(),
        Level(arrival.verdict) if arrival.verdict else None,
        stage,
        _state(arrival, stage),
        arrival.reason,
        note,
        None,
        arrival.id,
    )


def _state(arrival: Arrival, stage: Stage) -> str:
    if arrival.state is State.SENT:
        return SENT_UNAPPROVED
    is_usual = arrival.state in (State.RECEIVED, State.CONTOURED)
    return stage.value if is_usual else f"{stage}, {arrival.state}"


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
