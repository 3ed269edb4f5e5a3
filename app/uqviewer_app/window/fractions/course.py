"""Volumes and shifts over the course: a plot, a table, and a section of the record."""

import html
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby

import pyqtgraph as pg
from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QColor, QImage
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem, QWidget

from uqviewer.imaging.structures import Role
from uqviewer.review.comparison import shift_words
from uqviewer.review.record import ReviewRecord
from uqviewer.review.store.listing import Entry
from uqviewer.workflows.course import CoursePoint, course_points
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.fractions.prior_panel import METHOD_TITLES, match_facts
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import MUTED, plain_label
from uqviewer_app.window.workspace import RecordSection

SHIFT_COLOURS = {"Left": "#56b4e9", "Posterior": "#e69f00", "Superior": "#009e73"}
MOST_COLUMNS = 5
PAPER_SIZE = (990, 300)
NOTE = (
    "Hollow points are not approved. A shift is the target's move from that scan's own prior, in "
    "the scanners' coordinates. A volume counts only what the scan shows."
)


class Course(QObject):
    """The stored course is read when a scan is opened, so that nothing waits for the store."""

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window)
        self._window, self._session = window, session
        self._stored: list[Entry] = []
        self.job = LatestJob(self)
        session.scan_changed.connect(self._read)

    def show(self) -> None:
        if not (record := self._session.record):
            return
        points = course_points(self._stored, record)
        headings, *rows = _table(points, record)
        table = QTreeWidget()
        table.setRootIsDecorated(False)
        table.setHeaderLabels(headings)
        table.addTopLevelItems([QTreeWidgetItem(cells) for cells in rows])
        for column in range(len(headings)):
            table.resizeColumnToContents(column)
        plot = _plot(points, record, None, MUTED)
        plot.setMinimumHeight(280)
        sheet = Sheet(self._window, "The course")
        sheet.resize(1000, 620)
        title = plain_label("Volumes and shifts over the course", "title")
        sheet.fill(title, plot, table, plain_label(NOTE, "small", wrap=True))

    def section(self, record: ReviewRecord) -> RecordSection | None:
        points = course_points(self._stored, record)
        if len(points) < 2:
            return None
        picture = _picture(_plot(points, record, "w", "#333333"))
        return RecordSection("The course", table=_table(points, record), picture=picture, note=NOTE)

    def _read(self) -> None:
        self._stored, store = [], self._session.store
        self.job.abandon()
        if (scan := self._session.scan) and store.database.exists():
            work = partial(store.course, scan.identity.patient)
            self.job.start(work, lambda found: setattr(self, "_stored", found))


def prior_section(record: ReviewRecord) -> RecordSection | None:
    if not (use := record.prior):
        return None
    if not use.used:
        return RecordSection("The prior", warnings=[use.text])
    methods = {name: METHOD_TITLES[method] for name, method in use.methods.items()}
    return RecordSection("The prior", {"Start": use.text, **match_facts(use), **methods})


def _colours(record: ReviewRecord, role: Role) -> dict[str, str]:
    """By name: the model's structures, and the targets that the user added."""
    listed = (s for s in record.review.structures.values() if s.is_of_model or role is Role.TARGET)
    return {each.name: each.colour for each in listed if each.role is role and each.mask}


def _table(points: Sequence[CoursePoint], record: ReviewRecord) -> list[list[str]]:
    names = [*list(_colours(record, Role.TARGET))[:2], *_colours(record, Role.ORGAN)][:MOST_COLUMNS]
    rows = [
        [
            "Fraction",
            "Acquired",
            "Approved",
            *(f"{name} (ml)" for name in names),
            "Shift (mm)",
            "Pitch",
        ]
    ]
    for point in points:
        volumes = (point.volumes_ml.get(name) for name in names)
        rows.append(
            [
                f"{point.fraction} (this)" if point.is_open else str(point.fraction),
                point.acquired,
                "Yes" if point.approved else "No",
                *("" if ml is None else f"{ml:.1f}" for ml in volumes),
                (shift_words(point.shift_mm) or "none") if point.shift_mm else "",
                f"{point.rotation_degrees[0]:+.1f}°" if point.rotation_degrees else "",
            ]
        )
    return rows


def _plot(
    points: Sequence[CoursePoint], record: ReviewRecord, background: str | None, ink: str
) -> QWidget:
    widget = pg.GraphicsLayoutWidget()
    widget.setBackground(background)
    widget.setAntialiasing(True)
    volumes = [point.volumes_ml for point in points]
    shifts = [dict(zip(SHIFT_COLOURS, point.shift_mm or (), strict=False)) for point in points]
    for title, colours, values in (
        ("Targets (ml)", _colours(record, Role.TARGET), volumes),
        ("Organs (ml)", _colours(record, Role.ORGAN), volumes),
        ("Shift from the prior (mm)", SHIFT_COLOURS, shifts),
    ):
        plot = widget.addPlot(enableMenu=False)
        if background:
            # Colours that suit a dark screen are faint on paper.
            colours = {name: QColor(each).darker(135).name() for name, each in colours.items()}
        plot.setTitle(title, color=ink)
        _draw(plot, points, colours, values, ink)
    return widget  # type: ignore[no-any-return]


def _draw(
    plot: pg.PlotItem,
    points: Sequence[CoursePoint],
    colours: Mapping[str, str],
    values: Sequence[Mapping[str, float]],
    ink: str,
) -> None:
    legend, seen = plot.addLegend(offset=(4, 1), labelTextColor=ink, colCount=3), [0.0]
    # Scans of one day stand side by side.
    places = {
        id(point): fraction + 0.15 * min(n, 4)
        for fraction, day in groupby(points, lambda point: point.fraction)
        for n, point in enumerate(day)
    }
    for name, colour in colours.items():
        own = [
            (point, each[name]) for point, each in zip(points, values, strict=True) if name in each
        ]
        line = plot.plot(
            [places[id(point)] for point, _ in own],
            [value for _, value in own],
            pen=pg.mkPen(colour, width=2),
            symbol="o",
            symbolPen=colour,
            symbolBrush=[pg.mkBrush(colour if point.approved else None) for point, _ in own],
            antialias=True,
        )
        legend.addItem(pg.PlotDataItem(pen=line.opts["pen"]), html.escape(name))
        seen += [value for _, value in own]
    fractions = sorted({point.fraction for point in points})
    # The room above the lines is for the legend.
    span = max(max(seen) - min(seen), 1.0)
    plot.setRange(
        xRange=(fractions[0] - 0.3, max(places.values()) + 0.3),
        yRange=(min(seen), max(seen) + 0.3 * span),
    )
    plot.getAxis("bottom").setTicks([[(n, str(n)) for n in fractions[:: len(fractions) // 12 + 1]]])
    for side in ("left", "bottom"):
        plot.getAxis(side).setPen(ink)
        plot.getAxis(side).setTextPen(ink)
    plot.setLabel("bottom", "Fraction", color=ink)
    plot.setMouseEnabled(False, False)
    plot.hideButtons()


def _picture(plot: QWidget) -> QImage:
    plot.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    plot.resize(*PAPER_SIZE)
    plot.show()
    picture = plot.grab().toImage()
    plot.deleteLater()
    return picture
