"""Arrivals and waiting dispatches in one list, for a person to look through and decide about."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from uqviewer.errors import UQViewerError
from uqviewer.exchange.ledger import Arrival, Dispatch, Ledger, State
from uqviewer.exchange.receiver_locks import has_stopped
from uqviewer.exchange.sorting import series_of
from uqviewer.formats.series import Series, Study
from uqviewer.formats.study import open_study
from uqviewer.imaging.counting import counted, printable
from uqviewer.imaging.scan import Identity
from uqviewer.networks.settings import InputSettings
from uqviewer.selection.suitability import misfit
from uqviewer.workflows.arrival_decisions import UNFINISHED, find_arrival


@dataclass(frozen=True)
class LedgerEntry:
    id: str
    time: float
    sender: str
    #: A few words that name no patient.
    what: str
    state: State
    reason: str
    identity: Identity = field(repr=False)
    #: None for contours that are being sent for a scan which did not arrive over DICOM.
    arrival: Arrival | None = None

    @property
    def time_text(self) -> str:
        return f"{datetime.fromtimestamp(self.time):%Y-%m-%d %H:%M:%S}"

    @property
    def can_release(self) -> bool:
        return self.state is State.HELD

    @property
    def can_retry(self) -> bool:
        return self.state in (State.FAILED, State.CANCELLED)

    @property
    def can_cancel(self) -> bool:
        return self.state in UNFINISHED

    def as_record(self) -> dict[str, object]:
        """For JSON. It names no patient."""
        arrival = self.arrival
        return {
            "id": self.id,
            "time": datetime.fromtimestamp(self.time).astimezone().isoformat(timespec="seconds"),
            "sender": self.sender,
            "what": self.what,
            "state": self.state,
            "reason": self.reason,
            "verdict": (arrival and arrival.verdict) or None,
            "images": arrival and str(arrival.folder),
            "result": arrival and arrival.result_folder and str(arrival.result_folder),
        }


def list_entries(*states: State) -> list[LedgerEntry]:
    """Those in these states or else all, newest first. What has been purged is left out."""
    with Ledger().reading() as ledger:
        arrivals = [each for each in ledger.arrivals(*states) if not each.is_purged]
        waiting = ledger.dispatches(State.SENDING)
    shown = {each.identity.series_uid for each in arrivals if each.state is State.SENDING}
    entries = [
        *map(_of_arrival, arrivals),
        *(_of_dispatch(each) for each in waiting if each.identity.series_uid not in shown),
    ]
    return sorted(entries, key=lambda entry: entry.time, reverse=True)


class Opening(NamedTuple):
    study: Study
    series: Series
    #: Why the scan may lack slices, or "" if it is whole.
    warning: str


def opening(id: str, wanted: InputSettings) -> Opening:
    """What to open for an arrival."""
    with Ledger().reading() as ledger:
        arrival = find_arrival(ledger, id)
    study = open_study(arrival.study_folder) if any(arrival.folder.glob("*.dcm")) else None
    if not (study and (series := series_of(study, arrival))):
        if arrival.state is State.RECEIVED:
            raise UQViewerError(f"{arrival.title} is still arriving, or its receiver has stopped.")
        raise UQViewerError(f"The images of {arrival.title} are gone; send it again.")
    fitting = [volume for volume in series.volumes if not misfit(volume, wanted)]
    volume = fitting[0] if len(fitting) == 1 else series
    return Opening(study, volume, "" if series.contour_files else _warning_before_opening(arrival))


def _warning_before_opening(arrival: Arrival) -> str:
    """Why the arrival's scan may lack slices, or "" if it is whole."""
    if arrival.is_usable:
        return arrival.doubt
    if arrival.state is State.RECEIVED:
        return "It is still arriving, or has not been checked yet."
    return arrival.reason if arrival.state is State.HELD else "It was never found to be whole."


def _of_arrival(arrival: Arrival) -> LedgerEntry:
    number = "" if arrival.series_number is None else f" {arrival.series_number}"
    files = f", {counted(arrival.files, 'file')}" if arrival.files else ""
    what = f"{printable(arrival.modality)} series{number}{files}".strip()
    reason = arrival.reason
    if arrival.state is State.RECEIVED and has_stopped(Ledger(), arrival.owner):
        reason = f"Its receiver ({arrival.station}) has stopped; start it again."
    facts = arrival.state, reason, arrival.identity
    return LedgerEntry(arrival.id, arrival.last_received, arrival.sender, what, *facts, arrival)


def _of_dispatch(dispatch: Dispatch) -> LedgerEntry:
    what = f"Contours for {dispatch.destination.title}"
    facts = dispatch.state, dispatch.reason, dispatch.identity
    return LedgerEntry(dispatch.id, dispatch.created, "", what, *facts)
