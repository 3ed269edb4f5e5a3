"""Approving structures, by name."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QPushButton, QScrollArea, QWidget

from uqviewer.errors import UQViewerError
from uqviewer.imaging.structures import Structure
from uqviewer.review.approval import login_name
from uqviewer.review.record import ReviewRecord
from uqviewer_app import wording
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import column, literal, plain_label, restyle, row, swatch

LONGEST_REASON, LONGEST_TITLE = 500, 28
# The list scrolls beyond this share of the window's height.
LIST_SHARE = 0.36


class SignOff(QWidget):
    """The structures to sign for, what stands against that, and the reviewer's name.

    Nothing is filled in for the reviewer: whoever sits here now must give their own name.
    """

    changed = Signal()

    def __init__(self, window: QWidget, record: ReviewRecord, can_choose: bool) -> None:
        super().__init__()
        self._record, review = record, record.review
        self.ticks: dict[int, QCheckBox] = {}
        self._concerns = {id: record.concerns(id) for id in review.structures}
        first, *others = [*self._concerns.values()] or [[]]
        #: What stands against every structure is said once.
        self._shared = [each for each in first if all(each in other for other in others)]
        content, self._table = QWidget(), QGridLayout()
        content.setLayout(self._table)
        self._table.setContentsMargins(0, 0, 10, 0)
        self._table.setVerticalSpacing(3)
        self._table.setHorizontalSpacing(12)
        self._table.setColumnStretch(2, 1)
        # Those with something to say come first, so that none is scrolled out of sight.
        for structure in sorted(review.structures.values(), key=lambda s: not self._own(s.id)):
            self._add_row(structure, can_choose)
        listing = QScrollArea(widgetResizable=True)
        listing.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        listing.setWidget(content)
        wanted = max(self._table.sizeHint().height(), self._table.heightForWidth(560))
        listing.setFixedHeight(min(wanted, round(LIST_SHARE * window.height())))

        self.name = QLineEdit(placeholderText="Your full name")
        self.reason = QLineEdit(maxLength=LONGEST_REASON)
        self._why = plain_label(role="muted")
        login = plain_label(f"Recorded with the login {login_name()}" * bool(login_name()), "small")
        warning = plain_label(" ".join(self._shared), "warning", wrap=True)
        # A second signer must see what the first saw, and why they signed all the same.
        firsts = dict.fromkeys(
            f"Signed by {each.reviewer}" + f": {each.reason}" * bool(each.reason)
            for each in review.approvals.values()
            if not each.is_complete
        )
        signed = plain_label("\n".join(firsts), wrap=True)
        who = row(plain_label("Second signer" if firsts else "Reviewer", "muted"), None, login)
        fields = QWidget()
        fields.setLayout(column(who, self.name, self._why, self.reason, spacing=4))
        self.setLayout(column(warning, listing, signed, fields, spacing=10))
        signed.setVisible(bool(firsts))
        warning.setVisible(bool(self._shared))
        fields.setVisible(not record.is_approved)
        for field in (self.name, self.reason):
            field.textChanged.connect(self._refresh)
        self._refresh()

    @property
    def chosen(self) -> list[int]:
        return [id for id, tick in self.ticks.items() if tick.isChecked()]

    @property
    def is_complete(self) -> bool:
        has_reason = self.reason.text().strip() or not self._needs_reason()
        return bool(self.chosen and self.name.text().strip() and has_reason)

    @property
    def is_outdated(self) -> bool:
        """Whether other things now stand against a structure that is still to be signed for."""
        record = self._record
        given = record.review.approvals
        unsigned = (
            id for id in record.review.structures if not (id in given and given[id].is_complete)
        )
        return any(record.concerns(id) != self._concerns.get(id) for id in unsigned)

    def _own(self, id: int) -> list[str]:
        return [each for each in self._concerns[id] if each not in self._shared]

    def _add_row(self, structure: Structure, can_choose: bool) -> None:
        review, line = self._record.review, self._table.rowCount()
        given, name = review.approvals.get(structure.id), structure.name
        tick = QCheckBox(literal(name[:LONGEST_TITLE] + "…" * (len(name) > LONGEST_TITLE)))
        self.ticks[structure.id] = tick
        tick.setIcon(swatch(structure.colour))
        tick.setChecked(not (given and given.is_complete))
        tick.setProperty("fixed", not (can_choose and tick.isChecked()))
        tick.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents, tick.property("fixed"))
        tick.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        tick.toggled.connect(self._refresh)
        origin = (
            structure.recipe.text
            if structure.recipe
            else wording.ORIGINS[review.origin(structure.id)]
        )
        if not (structure.mask or structure.is_as_imported):
            origin = "No contour"
        elif review.origin(structure.id) == "edited":
            origin += f" from {review.model_mask(structure.id).count * review.grid.voxel_ml:.1f} ml"
        done = wording.approval(given) if given and given.is_complete else ""
        remark = done or " ".join(self._own(structure.id))
        state = plain_label(remark or origin, "small", wrap=True)
        restyle(state, "tone", "good" if done else "warning" * bool(remark))
        volume = plain_label(wording.volume(structure, review.grid), "figures")
        self._table.addWidget(tick, line, 0)
        self._table.addWidget(volume, line, 1, Qt.AlignmentFlag.AlignRight)
        self._table.addWidget(state, line, 2)

    def _needs_reason(self) -> bool:
        approvals = self._record.review.approvals
        return any(self._concerns[id] for id in self.chosen if id not in approvals)

    def _refresh(self) -> None:
        needed = self._needs_reason()
        self._why.setText("Reason for approving in spite of this" if needed else "Note (optional)")
        self.changed.emit()


class ApprovalDialog(Sheet):
    def __init__(self, parent: QWidget, session: Session, record: ReviewRecord) -> None:
        super().__init__(parent, "Approve contours")
        self._session = session
        self.setMinimumWidth(620)
        self.form = SignOff(parent, record, can_choose=True)
        self.problem = plain_label(role="warning", wrap=True)
        self.approve = QPushButton("Approve")
        self.approve.setEnabled(False)
        self.approve.clicked.connect(self._approve)
        self.form.changed.connect(lambda: self.approve.setEnabled(self.form.is_complete))
        identity = record.scan.identity
        self.fill(
            plain_label(wording.patient(identity.patient_name, identity.patient_id), "title", True),
            self.form,
            plain_label(wording.APPROVAL_LOCKS, "small", wrap=True),
            self.problem,
            leave="Cancel",
            verb=self.approve,
        )
        self.problem.hide()
        self.form.name.setFocus()
        self._revision = record.review.revision
        session.review_changed.connect(self._close_if_outdated)

    def _close_if_outdated(self) -> None:
        """What is approved must be what this dialog showed."""
        review = self._session.review
        if not review or review.revision != self._revision or self.form.is_outdated:
            self.reject()

    def _approve(self) -> None:
        chosen, name, reason = self.form.chosen, self.form.name.text(), self.form.reason.text()
        try:
            self._session.change_or_raise(lambda record: record.approve(chosen, name, reason))
        except UQViewerError as error:
            self.problem.setText(str(error))
            self.problem.show()
