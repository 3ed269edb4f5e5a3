"""Each structure's volume, lock and approval. Clicking one makes it the one that tools edit."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QToolButton, QWidget

from uqviewer.imaging.structures import ModelStructure
from uqviewer.review.finding_queue import Status
from uqviewer_app import wording
from uqviewer_app.window.editor import Editor
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import (
    Line,
    column,
    icon,
    plain_label,
    refuse_focus,
    restyle,
    row,
    swatch,
)

ROW_HEIGHT, MOST_ROWS = 42, 4


class StructureRow(QFrame):
    def __init__(
        self, session: Session, editor: Editor, label: int, structure: ModelStructure
    ) -> None:
        super().__init__()
        self._session, self.label = session, label
        self.setProperty("role", "structure")
        self.setFixedHeight(ROW_HEIGHT)
        colour, name = plain_label(), Line("strong")
        colour.setPixmap(swatch(structure.colour).pixmap(16))
        name.setText(structure.name)
        self.state = Line("small")
        self.volume, self.interval = plain_label(), plain_label(role="small")
        self.interval.setToolTip("The range of 95% of the passes, before any edit")
        for each in (self.volume, self.interval):
            each.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.lock = QToolButton()
        self.lock.setIconSize(QSize(16, 16))
        self.lock.setProperty("role", "icon")
        self.lock.setToolTip("Lock or unlock  (Shift+L)")
        self.lock.clicked.connect(lambda: editor.toggle_lock(label))
        self._locks = icon("unlocked"), icon("locked")
        self.setLayout(
            row(
                colour,
                column(None, name, self.state, None, spacing=0),
                column(None, self.volume, self.interval, None, spacing=0),
                self.lock,
                margins=(8, 0, 4, 0),
            )
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._session.show(label=self.label)

    def refresh(self, open_findings: int) -> None:
        record, label = self._session.record, self.label
        if not record:
            return
        review, interval = record.review, record.volume_interval_ml(label)
        self.volume.setText(f"{review.volume_ml(label):.1f} ml")
        self.interval.setText("passes {:.1f}\u2013{:.1f}".format(*interval) if interval else "")
        self.lock.setIcon(self._locks[label in review.locked])
        if approval := review.approvals.get(label):
            state, tone = f"✓ Approved by {approval.reviewer}", "good"
        else:
            origin = wording.ORIGINS[record.edit_size(label).origin]
            state, tone = origin if review.volume_ml(label) else "No contour", ""
            if open_findings:
                state += f" · {open_findings} open"
        self.state.setText(state)
        restyle(self.state, "tone", tone)


class StructureList(QScrollArea):
    def __init__(self, session: Session, editor: Editor, navigator: FindingNavigator) -> None:
        super().__init__(widgetResizable=True)
        self._session, self._editor, self._navigator = session, editor, navigator
        self.rows: list[StructureRow] = []
        self._build()
        session.model_changed.connect(self._build)
        navigator.changed.connect(self._refresh)
        session.display_changed.connect(self._show_chosen)

    def _build(self) -> None:
        self.rows = [
            StructureRow(self._session, self._editor, label, structure)
            for label, structure in enumerate(self._session.structures, start=1)
        ]
        content = QWidget()
        content.setLayout(column(*self.rows, spacing=2))
        self.setWidget(content)
        refuse_focus(self)
        self.setFixedHeight(min(len(self.rows), MOST_ROWS) * (ROW_HEIGHT + 2))
        self._refresh()
        self._show_chosen()

    def _refresh(self) -> None:
        labels = [each.label for each, status in self._navigator.queue if status is Status.OPEN]
        for each in self.rows:
            each.refresh(labels.count(each.label))

    def _show_chosen(self) -> None:
        for each in self.rows:
            restyle(each, "chosen", each.label == self._session.view.label)
