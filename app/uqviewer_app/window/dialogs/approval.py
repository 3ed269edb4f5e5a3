"""Approving structures, by name."""

from PySide6.QtWidgets import QCheckBox, QLineEdit, QPushButton, QWidget

from uqviewer.review.record import ReviewRecord
from uqviewer_app import wording
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import column, literal, plain_label, restyle, row, swatch

LONGEST_NAME, LONGEST_REASON = 64, 500


class ApprovalDialog(Sheet):
    """Nothing is filled in for the reviewer: whoever sits here now must give their own name."""

    def __init__(self, parent: QWidget, session: Session, record: ReviewRecord) -> None:
        super().__init__(parent, "Approve contours")
        self._session, self._record = session, record
        self.setMinimumWidth(540)
        self.ticks: dict[int, QCheckBox] = {}
        rows = [self._add_structure(label) for label in record.labels]
        self.name = QLineEdit(maxLength=LONGEST_NAME, placeholderText="Your full name")
        self.reason = QLineEdit(maxLength=LONGEST_REASON)
        self._why = plain_label(role="muted")
        self.approve = QPushButton("Approve")
        self.approve.clicked.connect(self._approve)
        for field in (self.name, self.reason):
            field.textChanged.connect(self._refresh)
        self._refresh()
        identity = record.scan.identity
        self.fill(
            plain_label(wording.patient(identity.patient_name, identity.patient_id), "title", True),
            *rows,
            column(plain_label("Reviewer", "muted"), self.name, spacing=3, margins=(0, 8, 0, 0)),
            column(self._why, self.reason, spacing=3),
            plain_label(f"{wording.UNFLAGGED} A later edit voids an approval.", "small", True),
            leave="Cancel",
            verb=self.approve,
        )
        self.name.setFocus()
        # What is approved must be what this dialog showed.
        session.review_changed.connect(self.reject)

    def _add_structure(self, label: int) -> QWidget:
        record = self._record
        review, structure = record.review, record.structures[label - 1]
        approval, concerns = review.approvals.get(label), record.concerns(label)
        self.ticks[label] = tick = QCheckBox(literal(structure.name))
        tick.setIcon(swatch(structure.colour))
        tick.setChecked(not approval)
        tick.toggled.connect(self._refresh)
        origin = wording.ORIGINS[review.origin(label)].lower()
        facts = plain_label(f"{review.volume_ml(label):.1f} ml, {origin}", "muted")
        state = f"Approved by {approval.reviewer}." if approval else " ".join(concerns)
        remark = plain_label(state or "No open finding.", "small", wrap=True)
        remark.setIndent(22)
        restyle(remark, "tone", "good" if approval else "warning" * bool(concerns))
        made = QWidget()
        made.setLayout(column(row(tick, None, facts), remark, spacing=1))
        return made

    def _chosen(self) -> list[int]:
        return [label for label, tick in self.ticks.items() if tick.isChecked()]

    def _refresh(self) -> None:
        needed = any(map(self._record.concerns, self._chosen()))
        self._why.setText("Reason for approving in spite of this" if needed else "Note (optional)")
        complete = self.name.text().strip() and (self.reason.text().strip() or not needed)
        self.approve.setEnabled(bool(self._chosen() and complete))

    def _approve(self) -> None:
        chosen, name, reason = self._chosen(), self.name.text(), self.reason.text()
        self.accept()
        self._session.change(lambda record: record.approve(chosen, name, reason))
