"""What the contours started from, and the controls that change how they are carried."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QGridLayout, QLabel, QScrollArea, QSizePolicy, QWidget

from uqviewer.adaptation.prior import counterpart
from uqviewer.adaptation.prior_use import Method, PriorUse
from uqviewer.review.comparison import shift_words
from uqviewer.synthetic.course import is_demo
from uqviewer_app.window.actions import Actions
from uqviewer_app.window.fractions.prior_control import PriorControl
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import (
    Choice,
    action_button,
    column,
    confirm,
    plain_label,
    refuse_focus,
    restyle,
    row,
)

METHOD_TITLES = {
    Method.DEFORMABLE: "Carried deformably",
    Method.RIGID: "Carried rigidly",
    Method.BLEND: "Blended with the model",
    Method.AFRESH: "Drawn by the model",
}
#: By the end of each command's id: one millimetre in LPS.
NUDGES_MM = {
    "right": (-1.0, 0.0, 0.0),
    "left": (1.0, 0.0, 0.0),
    "anterior": (0.0, -1.0, 0.0),
    "posterior": (0.0, 1.0, 0.0),
    "superior": (0.0, 0.0, 1.0),
    "inferior": (0.0, 0.0, -1.0),
}
NO_PRIOR = "No prior: the contours start from the model."
NO_ID = "No prior, as this scan has no patient ID: the contours start from the model."
DEMO_HINT = " Approve them, and then open the next fraction from the Fraction menu."
ABOUT_PRIORS = (
    "Once a target is approved, the patient's next scan starts from these contours. You can also "
    "pin a reference, such as the planning scan, in the Fraction menu."
)


def starting_point(priors: PriorControl) -> tuple[str, bool]:
    """One or two sentences, and whether they are a warning."""
    use = priors.use
    if priors.is_waiting and not (use and use.used):
        return "A prior was found. The contours will start from it in a moment…", False
    if priors.failure and not (use and use.used):
        return f"The model's contours stand: the prior could not be used. {priors.failure}", True
    if use:
        return use.text, not use.used
    if priors.job.busy:
        return "Looking for a prior…", False
    scan = priors.start.record.scan if priors.start else None
    if scan and not scan.identity.patient.id_key:
        return NO_ID, False
    return NO_PRIOR + DEMO_HINT * is_demo(scan), False


def match_facts(use: PriorUse) -> dict[str, str]:
    if use.match is None or use.shift_mm is None or use.rotation_degrees is None:
        return {}
    turns = zip(("pitch", "yaw", "roll"), use.rotation_degrees, strict=True)
    return {
        "Match": f"{use.match:.2f}, where 1 is identical",
        "Shift (mm)": shift_words(use.shift_mm) or "none",
        "Turn": ", ".join(f"{name} {degrees:+.1f}°" for name, degrees in turns),
        "Nudge (mm)": shift_words(use.nudge_mm) or "none",
    }


class StartLine(QLabel):
    """It is always in sight, and grows to show the whole reason for a refusal."""

    def __init__(self, priors: PriorControl) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.setProperty("role", "small")
        self.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._priors = priors
        priors.changed.connect(self._refresh)

    def _refresh(self) -> None:
        text, warns = starting_point(self._priors)
        self.setText(text)
        restyle(self, "tone", "warning" if warns else "")
        # The usual texts take one line or two, and must not move the tabs as they change.
        self.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 1)


class PriorPanel(QScrollArea):
    def __init__(self, session: Session, priors: PriorControl, actions: Actions) -> None:
        super().__init__(widgetResizable=True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._session, self._priors = session, priors

        def button(command_id: str) -> QWidget:
            made = action_button(actions[command_id], "push", Qt.ToolButtonStyle.ToolButtonTextOnly)
            made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            return made

        self.account, self._start = plain_label(wrap=True), button("prior.start")
        self._table = QGridLayout()
        self._table.setVerticalSpacing(3)
        self._table.setColumnStretch(1, 1)
        #: By the structure's name.
        self.methods: dict[str, Choice] = {}
        self._shown: object = None
        self._nudging = QWidget()
        nudges = QGridLayout()
        nudges.setSpacing(3)
        for n, way in enumerate(NUDGES_MM):
            nudges.addWidget(button(f"prior.nudge.{way}"), n % 2, n // 2)
        self._nudging.setLayout(column(plain_label("NUDGE BY 1 MM", "heading"), nudges, spacing=4))
        looks = row(button("second.prior"), button("course.show"), spacing=6)
        self._demo = button("course.demo")
        parts = self.account, self._start, looks, self._table, self._nudging, self._demo
        self.setWidget(content := QWidget())
        content.setLayout(column(*parts, None, spacing=6, margins=(4, 10, 4, 0)))
        priors.changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        priors, use, review = self._priors, self._priors.use, self._session.review
        if not (self.isVisible() and review):
            return
        is_in_force = bool(use and use.used)
        self.account.setText(use.text if use else ABOUT_PRIORS)
        self.account.setVisible(not is_in_force)
        self._start.setVisible(bool(priors.adaptation) and not is_in_force)
        self._demo.setVisible(is_demo(self._session.scan))
        self._nudging.setVisible(priors.is_adjustable)
        shown = (
            use,
            priors.adaptation,
            review.protected,
            [s.name for s in review.structures.values()],
        )
        if shown != self._shown:
            self._shown = shown
            self._fill()

    def _fill(self) -> None:
        while item := self._table.takeAt(0):
            if old := item.widget():
                old.hide()
                old.deleteLater()
        use, adaptation, review = self._priors.use, self._priors.adaptation, self._session.review
        self.methods = {}
        if not (use and use.used and review):
            return
        lines: list[tuple[str, QWidget]] = []
        for id in adaptation.methods if adaptation else ():
            assert adaptation
            assert self._priors.start
            member, carried_as = adaptation.members[id], self._priors.start.carried_as(adaptation)
            if present := counterpart(member, review.structures, carried_as):
                choice = self.methods[present.name] = Choice(placeholderText="Your own contour")
                for method in adaptation.choices(id):
                    choice.addItem(METHOD_TITLES[method], method.value)
                choice.setCurrentIndex(choice.findData(str(use.methods.get(member.name))))
                choice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
                choice.setEnabled(present.id not in review.protected)
                choice.activated.connect(partial(self._choose, id, choice))
                lines.append((present.name, choice))
        lines += [
            (name, plain_label(text, "figures", wrap=True))
            for name, text in match_facts(use).items()
        ]
        for line, (name, widget) in enumerate(lines):
            self._table.addWidget(label := plain_label(name, "small"), line, 0)
            label.setMaximumWidth(110)
            self._table.addWidget(widget, line, 1)
        refuse_focus(self)

    def _choose(self, id: int, choice: Choice, index: int) -> None:
        priors, review, method = self._priors, self._session.review, Method(choice.itemData(index))
        if not (priors.start and priors.adaptation and review):
            return
        carried_as = priors.start.carried_as(priors.adaptation)
        present = counterpart(priors.adaptation.members[id], review.structures, carried_as)
        # The list shows what is in force, which a question may leave as it is.
        self._shown = None
        if present and priors.start.is_own(present):
            text = f"Your changes to {present.name} would be replaced. Undo brings them back."
            confirm(
                self, "Replace the contour?", text, "Replace", partial(priors.switch, id, method)
            )
            self._refresh()
        else:
            priors.switch(id, method)
