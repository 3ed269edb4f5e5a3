"""The contours under review beside a reference or an earlier fraction's."""

import math
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QGridLayout, QMenu, QPushButton, QScrollArea, QWidget

from uqviewer.errors import UQViewerError
from uqviewer.imaging.masks import masks_of
from uqviewer.imaging.structures import Source
from uqviewer.review.summary import ReviewSummary
from uqviewer.workflows.fractions import drawn_in
from uqviewer.workflows.stored_priors import EarlierFraction, earlier_fraction
from uqviewer_app import wording
from uqviewer_app.window.actions import Actions
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.fractions.prior_control import PriorControl
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import action_button, button, column, literal, plain_label, row

INVITATION = (
    "Lay other contours over these: an earlier fraction that was reviewed here, or a file. "
    "You can then see where they differ, and adopt them as the start."
)
ADOPT_TIP = "Replace the unlocked structures with these contours"
CARRY_TIP = "Use that fraction as the prior, for the structures that you have not changed"
HEADINGS: tuple[str, ...] = ("", "DICE", "VOLUME", "CENTRE", "")


class ComparePanel(QScrollArea):
    def __init__(self, session: Session, actions: Actions, priors: PriorControl) -> None:
        super().__init__(widgetResizable=True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._session, self._priors = session, priors
        self._summaries: list[ReviewSummary] = []
        self._fraction: EarlierFraction | None = None
        self._listing, self._registering = LatestJob(self), LatestJob(self)
        self._registering.failed.connect(session.note)
        self.fractions = QMenu(self)
        self.fractions.aboutToShow.connect(self._list_fractions)
        earlier = QPushButton("Earlier fraction")
        earlier.setMenu(self.fractions)
        from_file = button("From a file…", actions["file.compare"].trigger)
        self.title = plain_label(wrap=True)
        self.aligned = QCheckBox()
        self.aligned.clicked.connect(self._align)
        self.figures: list[tuple[str, ...]] = []
        self._table = QGridLayout()
        self._table.setVerticalSpacing(3)
        self.adopt = button("Adopt", self._adopt)
        error_map = action_button(
            actions["map.error"], "push", Qt.ToolButtonStyle.ToolButtonTextOnly
        )
        self._details = QWidget()
        buttons = row(error_map, self.adopt, button("Close", session.stop_comparing), spacing=6)
        self._details.setLayout(column(self.aligned, buttons, self._table))
        content = QWidget()
        sources = row(earlier, from_file, spacing=6)
        content.setLayout(column(sources, self.title, self._details, None, margins=(4, 10, 4, 0)))
        self.setWidget(content)
        session.scan_changed.connect(self._read_fractions)
        session.compared.connect(self._refresh)
        session.review_changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _read_fractions(self) -> None:
        self._summaries = []
        self._registering.abandon()
        if record := self._session.record:
            work = partial(self._session.store.earlier_fractions, record)
            self._listing.start(work, lambda found: setattr(self, "_summaries", found))

    def _list_fractions(self) -> None:
        self.fractions.clear()
        for summary in self._summaries:
            action = self.fractions.addAction(literal(_name(summary)))
            action.triggered.connect(lambda _=False, summary=summary: self._compare_with(summary))
        if self.fractions.isEmpty():
            self.fractions.addAction("No other review of this patient").setEnabled(False)

    def _compare_with(self, summary: ReviewSummary) -> None:
        session = self._session
        if record := session.record:
            session.note("Registering the two scans…")
            scans = summary.key, _name(summary), record.scan, drawn_in(record)
            self._registering.start(partial(earlier_fraction, session.store, *scans), self._show)

    def _show(self, fraction: EarlierFraction) -> None:
        self._fraction = fraction
        self._session.note("")
        self._align(True)

    def _align(self, aligned: bool) -> None:
        if fraction := self._fraction:
            self._session.compare_with((aligned and fraction.aligned) or fraction.in_place)

    @property
    def _shown_fraction(self) -> EarlierFraction | None:
        """None if the contours on show came from a file."""
        fraction, shown = self._fraction, self._session.comparison
        return fraction if fraction and shown in (fraction.aligned, fraction.in_place) else None

    def _adopt(self) -> None:
        session, other, review = self._session, self._session.comparison, self._session.review
        if (fraction := self._shown_fraction) and fraction.prior:
            self._priors.start_from(fraction.prior)
        elif other and review:
            placed = [
                replace(review.structures[id], mask=mask, source=Source.IMPORTED, imported=None)
                for id, mask in masks_of(other.labels).items()
                if id in review.structures
            ]
            try:
                if notes := session.adopt(other.structures or placed, other.name):
                    session.refuse("Not every structure was taken", "\n".join(notes))
            except UQViewerError as error:
                session.note(str(error))

    def _refresh(self) -> None:
        session, other, fraction = self._session, self._session.comparison, self._shown_fraction
        self._details.setVisible(bool(other))
        self.title.setText(f"Compared with {other.name}" if other else INVITATION)
        if not (other and session.review and self.isVisible()):
            return
        is_refused = bool(fraction and not fraction.aligned)
        self.aligned.setVisible(bool(fraction and fraction.aligned))
        self.adopt.setEnabled(not is_refused)
        self.adopt.setToolTip(CARRY_TIP if fraction else ADOPT_TIP)
        if fraction and is_refused:
            self.title.setText(
                " ".join([f"{self.title.text()}, unaligned.", *fraction.use.reasons])
            )
        elif fraction:
            use = fraction.use
            mm, degrees = (math.hypot(*each or ()) for each in (use.shift_mm, use.rotation_degrees))
            self.aligned.setText(f"Align on the images: {mm:.1f} mm, {degrees:.1f}°")
            self.aligned.setChecked(other is fraction.aligned)
        rows = [HEADINGS]
        for structure in session.review.structures.values():
            if structure.is_of_model and (found := other.difference(session.review, structure.id)):
                dice, volume = f"{found.dice:.3f}", f"{found.volume_change_ml:+.1f} ml"
                rows.append((structure.name, dice, volume, *found.shift_text))
        self._fill(rows)

    def _fill(self, rows: list[tuple[str, ...]]) -> None:
        """Each row's last cell goes on a line of its own."""
        while item := self._table.takeAt(0):
            if old := item.widget():
                old.hide()
                old.deleteLater()
        self.figures = rows[1:]
        for n, (*cells, remark) in enumerate(rows):
            for place, text in enumerate(cells):
                role = "heading" if not n else "strong" * (not place)
                align = Qt.AlignmentFlag.AlignRight if place else Qt.AlignmentFlag.AlignLeft
                self._table.addWidget(plain_label(text, role), 2 * n, place, align)
            if n:
                note = plain_label(remark, "small")
                self._table.addWidget(note, 2 * n + 1, 0, 1, 4, Qt.AlignmentFlag.AlignRight)


def _name(summary: ReviewSummary) -> str:
    when = summary.acquired or f"reviewed {wording.moment(summary.time)}"
    return f"{summary.description}, {when} ({summary.state.lower()})"
