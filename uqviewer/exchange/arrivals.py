"""Deciding what a series that has stopped arriving is good for."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from uqviewer.errors import UQViewerError
from uqviewer.exchange.inbox import Incoming
from uqviewer.formats.series import Series, Study
from uqviewer.formats.study import open_study
from uqviewer.imaging.counting import counted
from uqviewer.networks.settings import InputSettings
from uqviewer.triage.companions import CompanionMissing, find_companions
from uqviewer.triage.suitability import misfit


@dataclass(frozen=True)
class Arrival:
    """A whole series that fits the model."""

    study: Study
    series: Series


@dataclass(frozen=True)
class Notice:
    """A sentence that names no patient."""

    text: str
    #: Whether somebody may be waiting for contours that will not come.
    is_fault: bool = False


class Sorter:
    def __init__(self, wanted: InputSettings) -> None:
        self.wanted = wanted
        #: By study folder, the UIDs of series that wait for a companion.
        self._waiting: dict[Path, set[str]] = {}

    def sort(self, incoming: Incoming) -> Iterator[Arrival | Notice]:
        try:
            study = open_study(incoming.folder.parent)
            series = study.find(incoming.uid)
            count = sum(1 for _ in incoming.folder.glob("*.dcm"))
        except UQViewerError as error:
            yield Notice(str(error), is_fault=True)
            return
        name = f"Series {series.id} ({counted(count, 'file')})"
        waiting = self._waiting.setdefault(study.path, set())
        waiting.discard(incoming.uid)
        if incoming.interrupted:
            yield Notice(f"{name} was cut off while it was being sent; send it again.", True)
        elif count < incoming.expected:
            yield Notice(f"{name} should have {incoming.expected} images; send it again.", True)
        else:
            earlier = [each for each in study.series if each.identity.series_uid in waiting]
            for each in (series, *earlier):
                yield from self._judge(study, each, name if each is series else "")
        if not waiting:
            del self._waiting[study.path]

    def _judge(self, study: Study, series: Series, name: str) -> Iterator[Arrival | Notice]:
        waiting, uid = self._waiting[study.path], series.identity.series_uid
        fitting = [volume for volume in series.volumes if not misfit(volume, self.wanted)]
        waiting.discard(uid)
        if len(fitting) != 1:
            reason = misfit(series, self.wanted) or series.problem
            is_fault = bool(fitting) or any(v.plane and v.problem for v in series.volumes)
            yield Notice(f"{name} is kept in {study.path}, and not contoured. {reason}", is_fault)
            return
        try:
            find_companions(study, fitting[0], self.wanted)
        except CompanionMissing:
            waiting.add(uid)
            if name:
                yield Notice(f"{name} waits for its {' and '.join(self.wanted.companions)}.")
        except UQViewerError as error:
            yield Notice(str(error), is_fault=True)
        else:
            yield Arrival(study, fitting[0])
