"""Deciding what a series that has stopped arriving is good for."""

from dataclasses import dataclass

from uqviewer.exchange import inbox
from uqviewer.exchange.completeness import UNRELEASED, completeness
from uqviewer.exchange.ledger import Arrival, Ledger, State
from uqviewer.formats.series import Series, Study
from uqviewer.formats.study import open_study
from uqviewer.networks.settings import InputSettings
from uqviewer.selection.companions import CompanionMissing, find_companions
from uqviewer.selection.suitability import ChoiceNeeded, misfit


@dataclass(frozen=True)
class Sorted:
    #: What its record in the ledger is to become.
    changes: dict[str, object]
    is_fault: bool = False
    #: Whether it is of a further contrast that the model reads.
    is_companion: bool = False
    #: The volume to contour, if there is one.
    study: Study | None = None
    series: Series | None = None
    companions: tuple[Arrival, ...] = ()


def sort(ledger: Ledger, arrival: Arrival, wanted: InputSettings, trust_idle: bool) -> Sorted:
    with ledger.reading() as reading:
        confirmed = reading.confirmed_images(arrival.id)
    names = inbox.arrange(arrival.folder, list(confirmed))
    facts: dict[str, object] = {"files": len(names), "is_usable": False, "doubt": ""}

    def leave(state: State, reason: str, is_fault: bool, is_companion: bool = False) -> Sorted:
        return Sorted(facts | {"state": state, "reason": reason}, is_fault, is_companion)

    if not names:
        return leave(State.FAILED, "None of its files could be stored; send it again.", True)
    if arrival.modality not in ("", *inbox.IMAGE_MODALITIES):
        # A dose or a structure set is whole by itself, however its connection ended.
        return leave(State.KEPT, "It is not a scan, and is kept for its patient.", False)
    shortfall, doubt = completeness(arrival, names, confirmed)
    if shortfall:
        return leave(State.HELD, shortfall, True)
    doubt = "" if doubt == UNRELEASED and trust_idle else doubt
    study = open_study(arrival.study_folder)
    if not (series := series_of(study, arrival)):
        return leave(State.FAILED, "Its files cannot be read; send it again.", True)
    fitting = [volume for volume in series.volumes if not misfit(volume, wanted)]
    reason = f"It is not contoured. {misfit(series, wanted) or series.problem}"
    if not fitting and any(volume.plane and volume.problem for volume in series.volumes):
        return leave(State.HELD, reason, True)
    facts |= {"is_usable": True, "doubt": doubt, "accepted_files": 0 if doubt else len(names)}
    if not fitting:
        contrasts = {volume.acquisition.contrast.lower() for volume in series.volumes}
        is_companion = any(each.lower() in contrasts for each in wanted.companions)
        return leave(State.KEPT, reason, False, is_companion)
    if len(fitting) > 1:
        return leave(State.HELD, reason, True)
    try:
        companions = _whole_companions(ledger, arrival, study, fitting[0], wanted)
    except CompanionMissing:
        return leave(State.HELD, f"It waits for its {' and '.join(wanted.companions)}.", False)
    except ChoiceNeeded as need:
        # Its whole text has the series' descriptions, in which people type names.
        return leave(State.HELD, f"{need.question}; open it in the window to choose.", True)
    return Sorted(facts, study=study, series=fitting[0], companions=companions)


def series_of(study: Study, arrival: Arrival) -> Series | None:
    uid = arrival.identity.series_uid
    return next((each for each in study.series if each.identity.series_uid == uid), None)


def _whole_companions(
    ledger: Ledger, arrival: Arrival, study: Study, series: Series, wanted: InputSettings
) -> tuple[Arrival, ...]:
    """A companion may be in the study's folder, and yet be cut off or still on its way."""
    whole: list[Arrival] = []
    with ledger.reading() as reading:
        for companion in find_companions(study, series, wanted):
            if companion.identity.series_uid == series.identity.series_uid:
                continue
            found = [
                each
                for each in reading.arrivals_of(companion.identity)
                if each.study_folder == arrival.study_folder and each.is_usable and not each.doubt
            ]
            if not found:
                raise CompanionMissing
            whole += found
    return tuple(whole)
