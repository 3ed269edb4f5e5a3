"""The contours under review beside a reference or an earlier fraction's."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QGridLayout, QMenu, QPushButton, QScrollArea, QWidget

from uqviewer.errors import UQViewerError
from uqviewer.imaging.masks import masks_of
from uqviewer.imaging.structures import Source
from uqviewer.review.summary import ReviewSummary
from uqviewer_app import wording
from uqviewer_app.window.actions import Actions
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import action_button, button, column, literal, plain_label, row

INVITATION = (
    "Lay other contours over these: an earlier fraction that was reviewed here, or a file. "
    "You can then align them, see where they differ, and adopt them as the start."
)
HEADINGS: tuple[str, ...] = ("", "DICE", "VOLUME", "CENTRE", "")


class ComparePanel(QScrollArea):
    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__(widgetResizable=True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._session = session
        self.fractions = QMenu(self)
        self.fractions.aboutToShow.connect(self._list_fractions)
        earlier = QPushButton("Earlier fraction")
        earlier.setMenu(self.fractions)
        from_file = button("From a file…", actions["file.compare"].trigger)
        self.title = plain_label(wrap=True)
        self.aligned = QCheckBox()
        self.aligned.clicked.connect(lambda on: self._trying(partial(self._align, on)))
        self.figures: list[tuple[str, ...]] = []
        self._table = QGridLayout()
        self._table.setVerticalSpacing(3)
        self.adopt = button("Adopt", lambda: self._trying(self._adopt))
        self.adopt.setToolTip("Replace the unlocked structures with these contours")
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
        session.compared.connect(self._refresh)
        session.review_changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _list_fractions(self) -> None:
        self.fractions.clear()
        self._trying(self._add_fractions)
        if self.fractions.isEmpty():
            self.fractions.addAction("No other review of this patient").setEnabled(False)

    def _add_fractions(self) -> None:
        record = self._session.record
        for summary in self._session.store.earlier_fractions(record) if record else []:
            action = self.fractions.addAction(literal(_name(summary)))
            compare = partial(self._compare_with, summary)
            action.triggered.connect(lambda _=False, compare=compare: self._trying(compare))

    def _compare_with(self, summary: ReviewSummary) -> None:
        session, other = self._session, self._session.store.contours(summary.key)
        # The patient never lies in quite the same place twice.
        alignable = all(each and each.volume_ml(1) for each in (session.review, other))
        session.set_reference(other.labels, _name(summary), other.grid, aligned=alignable)

    def _align(self, aligned: bool) -> None:
        session, whole_set = self._session, self._session.compared_structures
        if other := session.comparison:
            session.set_reference(other.source, other.name, other.source_grid, aligned, whole_set)

    def _adopt(self) -> None:
        session, other, review = self._session, self._session.comparison, self._session.review
        if not (other and review):
            return
        placed = [
            replace(review.structures[id], mask=mask, source=Source.CARRIED, imported=None)
            for id, mask in masks_of(other.labels).items()
            if id in review.structures
        ]
        as_filed = () if other.alignment else session.compared_structures
        if notes := session.adopt(as_filed or placed, other.name):
            session.refuse("Not every structure was taken", "\n".join(notes))

    def _trying(self, work: Callable[[], None]) -> None:
        try:
            work()
        except UQViewerError as error:
            self._session.note(str(error))
            self._refresh()

    def _refresh(self) -> None:
        session, other = self._session, self._session.comparison
        self._details.setVisible(bool(other))
        self.title.setText(f"Compared with {other.name}" if other else INVITATION)
        if not (other and session.review and self.isVisible()):
            return
        moved = ": {:.1f} mm, {:.1f}°".format(*other.alignment) if other.alignment else ""
        self.aligned.setText(literal(f"Align rigidly on {session.structures[0].name}{moved}"))
        self.aligned.setChecked(bool(other.alignment))
        rows = [HEADINGS]
        for label, structure in enumerate(session.structures, start=1):
            if found := other.difference(session.review, label):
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
