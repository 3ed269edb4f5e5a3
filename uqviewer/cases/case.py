"""One labelled scan: where it lies, whose it is, and how to read it."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uqviewer.cases.drawing import Numbering, drawing_of
from uqviewer.cases.naming import Names, labels_of
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.reading import open_contours
from uqviewer.formats.contours.regions import Contours
from uqviewer.formats.series import Series, Study
from uqviewer.formats.study import is_volume_file, open_study
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ModelStructure
from uqviewer.networks.settings import InputSettings
from uqviewer.selection.companions import find_companions
from uqviewer.selection.suitability import choose_series
from uqviewer.settings import Site

TRAIN, VALIDATION, TEST = "train", "validation", "test"
#: Scans of another kind, which the model ought to call out of distribution. They need no labels.
FOREIGN = "foreign"


class UnusableLabels(UQViewerError):
    """A case's image was read, and its labels are at fault."""


class Channel(NamedTuple):
    path: Path
    series: str | None = None


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str = field(repr=False)
    patient: str = field(repr=False)
    split: str
    #: Where the source has it, such as "Line 4 of cases.csv".
    place: str
    #: Its place in the source, counted from 1. Reports call it by this.
    number: int = 0
    image: Path = field(repr=False)
    series: str | None = None
    label: Path | None = field(default=None, repr=False)
    #: False where the split was drawn here.
    split_given: bool = True
    columns: Mapping[str, str] = field(default_factory=dict, repr=False)
    #: What the label values are called, where the source says so outside the label file.
    numbering: Numbering = field(default_factory=dict)
    names: Names = field(default_factory=dict)
    #: Its names and aliases for structures count in the source and in `names`.
    site: Site = field(default_factory=Site, repr=False)
    #: Further images, by the source's name for their contrast.
    channels: Mapping[str, Channel] = field(default_factory=dict, repr=False)
    #: Whether the scan itself is the channel of the model's contrast, rather than `image`.
    scan_among_channels: bool = False
    #: Reads labels that are not in a file.
    stored: Callable[[Scan], Contours] | None = field(default=None, repr=False, compare=False)
    #: The cases of one source share this, so that a folder with many of them is listed once.
    open_study: Callable[[Path], Study] = field(default=open_study, repr=False, compare=False)

    def load(
        self, structures: Sequence[ModelStructure], wanted: InputSettings
    ) -> tuple[Scan, Labels]:
        """The scan with the companions that are wanted, and labels numbered as `structures`."""
        try:
            scan = self._scan(wanted)
        except UQViewerError as error:
            raise UQViewerError(f"{self.place}: {error}") from error
        try:
            return scan, self._labels(structures, scan)
        except UQViewerError as error:
            raise UnusableLabels(f"{self.place}: {error}") from error

    def with_series(self) -> "Case":
        """With the series that its RTSTRUCT or SEG was drawn on, if the source names none."""
        if self.series or not self.label or is_volume_file(self.label.name):
            return self
        # What cannot be read is reported when the case is loaded.
        with suppress(UQViewerError):
            drawn_on = open_contours(self.label).series_uids - {""}
            listed = self.open_study(self.image).series
            ids = [each.id for each in listed if each.identity.series_uid in drawn_on]
            if len(ids) == 1:
                return replace(self, series=ids[0])
        return self

    def _labels(self, structures: Sequence[ModelStructure], scan: Scan) -> Labels:
        if self.stored:
            contours = self.stored(scan)
        elif self.label and self.split != FOREIGN:
            # Label files are often named after their patients.
            contours = open_contours(self.label, by_file_name=False)
        else:
            return np.zeros(scan.grid.shape, np.uint8)
        drawing = drawing_of(contours, self.numbering)
        names = [structure.name for structure in structures]
        optional = [structure.name for structure in structures if structure.optional]
        return labels_of(drawing, names, self.names, scan, self.site, optional)

    def _scan(self, wanted: InputSettings) -> Scan:
        own: Channel | None = Channel(self.image, self.series)
        if self.scan_among_channels:
            own = self._channel(wanted.contrast)
        if own is None:
            raise self._lacks(wanted.contrast)
        study = self.open_study(own.path)
        series = choose_series(study, wanted, own.series)
        companions = [self._companion(study, series, wanted, each) for each in wanted.companions]
        return replace(series.load(), companions=tuple(each.load() for each in companions))

    def _companion(
        self, study: Study, series: Series, wanted: InputSettings, contrast: str
    ) -> Series:
        channel, alone = self._channel(contrast), wanted.changed(companions=(contrast,))
        if channel and channel.path != study.path:
            other = self.open_study(channel.path)
            return choose_series(other, wanted.changed(contrast=contrast), channel.series)
        if channel and channel.series:
            return find_companions(study, series, alone, [channel.series])[0]
        if self.scan_among_channels or not series.is_dicom:
            raise self._lacks(contrast)
        return find_companions(study, series, alone)[0]

    def _channel(self, contrast: str) -> Channel | None:
        by_key = {_contrast_key(name): channel for name, channel in self.channels.items()}
        return by_key.get(_contrast_key(contrast))

    def _lacks(self, contrast: str) -> UQViewerError:
        return UQViewerError(
            f"It has no {contrast} image (its channels: {', '.join(self.channels) or 'none'}); "
            "add one, or correct the channel's name."
        )


def _contrast_key(name: str) -> str:
    """The same for T2, t2w and T2-weighted, and for ADC and "ADC map"."""
    return re.sub(r"(?<=\d)w(eighted|i)?$|map$", "", re.sub(r"[\W_]", "", name.casefold()))
