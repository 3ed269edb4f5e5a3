"""Charts as plain data, which the report and the workbench each draw in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from uqviewer.commissioning.summaries import ScanSummary
from uqviewer.imaging.arrays import Array

#: Okabe and Ito's, which stay apart for colour-blind eyes. ChartSeries take them in order.
COLOURS = ("#3d9bd9", "#e0651a", "#009e73", "#cc79a7", "#e69f00")


class Place(NamedTuple):
    """What a point stands for."""

    scan: ScanSummary
    label: int = 1
    slice_index: int | None = None


@dataclass(frozen=True, eq=False)
class ChartSeries:
    name: str
    x: Array
    y: Array
    style: Literal["line", "points"] = "line"
    #: One for each point, if they can be opened.
    places: Sequence[Place] = ()


@dataclass(frozen=True, eq=False)
class Chart:
    """Only the title may hold users' text, since plotting libraries read markup in labels."""

    title: str
    x_name: str
    y_name: str
    series: Sequence[ChartSeries]
    x_guides: Sequence[float] = ()
    y_guides: Sequence[float] = ()
    log_y: bool = False
