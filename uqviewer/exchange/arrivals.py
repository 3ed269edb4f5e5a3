"""Deciding what a series that has stopped arriving is good for."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from uqviewer.errors import UQViewerError
from uqviewer.exchange.inbox import Incoming
from uqviewer.formats.series import Series, Study
from uqviewer.formats.study import open_study
from uqviewer.imaging.counting import counted
from uqviewer.networks.settings import InputSettings
from uqviewer.selection.companions import CompanionMissing, find_companions
from uqviewer.selection.suitability import misfit


@dataclass(frozen=True)
class Delivery:
    """A series' folder as it stood when its sender fell silent."""

    folder: Path
    files: int

    @classmethod
    def of(cls, folder: Path) -> Self:
        return cls(folder, sum(1 for _ in folder.glob("*.dcm")))

    @property
    def is_outdated(self) -> bool:
        return self != self.of(self.folder)


@dataclass(frozen=True)
class Arrival:
    """A whole series that fits the model."""

    study: Study
    series: Series
    #: Of the series and its companions.
    deliveries: tuple[Delivery, ...]

    @property
    def is_outdated(self) -> bool:
        """Whether more images have come since, so that the series will be judged again."""
        return any(each.is_outdated for each in self.deliveries)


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
        #: By study folder and UID: each series that came whole, and those that read a companion.
        self._whole: dict[tuple[Path, str], Delivery] = {}
        self._readers: dict[tuple[Path, str], set[str]] = defaultdict(set)

    def sort(self, incoming: Incoming) -> Iterator[Arrival | Notice]:
        # Counted first, so that an image which comes during the listing outdates the count.
        delivery, key = Delivery.of(incoming.folder), (incoming.folder.parent, incoming.uid)
        self._whole.pop(key, None)
        try:
            study = open_study(incoming.folder.parent)
            series = study.find(incoming.uid)
        except UQViewerError as error:
            yield Notice(str(error), is_fault=True)
            return
        name = f"Series {series.id} ({counted(delivery.files, 'file')})"
        waiting = self._waiting.setdefault(study.path, set())
        waiting.discard(incoming.uid)
        if incoming.interrupted:
            yield Notice(f"{name} was cut off while it was being sent; send it again.", True)
        elif delivery.files < incoming.expected:
            yield Notice(f"{name} should have {incoming.expected} images; send it again.", True)
        else:
            self._whole[key] = delivery
            waiting |= self._readers.pop(key, set())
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
            companions = find_companions(study, fitting[0], self.wanted)
            keys = [(study.path, each.identity.series_uid) for each in (series, *companions)]
            deliveries = tuple(self._whole[key] for key in keys if key in self._whole)
            # A companion may be in the folder, and yet be cut off or still on its way.
            if len(deliveries) < len(keys) or any(each.is_outdated for each in deliveries[1:]):
                raise CompanionMissing
        except CompanionMissing:
            waiting.add(uid)
            if name:
                yield Notice(f"{name} waits for its {' and '.join(self.wanted.companions)}.")
        except UQViewerError as error:
            yield Notice(str(error), is_fault=True)
        else:
            for key in keys[1:]:
                self._readers[key].add(uid)
            yield Arrival(study, fitting[0], deliveries)
