"""The finding in hand, and what can be done about it. Its height never changes."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QEnterEvent
from PySide6.QtWidgets import QFrame, QSizePolicy, QToolButton

from uqviewer.imaging.counting import counted
from uqviewer.review.alternatives import MOST_ALTERNATIVES
from uqviewer.review.finding_queue import Status
from uqviewer.triage.findings.finding import Finding, Kind
from uqviewer_app import wording
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run
from uqviewer_app.window.widgets import Line, Paragraph, button, column, restyle, row

HEIGHT, CHOICES_HEIGHT = 138, 24
ADVICE = {
    Kind.SKIPPED_SLICE: "Press I to fill it in, or K to drop a stray part.",
    Kind.CUT_OFF: "Accept it only if all of the target is in the scan.",
}


class ChoiceButton(QToolButton):
    """Pointing at it shows one other contour, and a click takes that."""

    def __init__(self, navigator: FindingNavigator, number: int) -> None:
        super().__init__()
        self._navigator, self._number = navigator, number
        self.setProperty("role", "chip")
        self.clicked.connect(lambda: navigator.take(number))

    def refresh(self) -> None:
        choices = self._navigator.choices
        # The line is needed to say why the slice does not count as seen.
        is_free = self._navigator.previewed is not None or not self._navigator.obstacle
        self.setVisible(is_free and self._number < len(choices))
        if self._number < len(choices):
            titles = [each.title for each in choices]
            title, earlier = titles[self._number], titles[: self._number]
            self.setText(f"{title} {earlier.count(title) + 1}" if title in earlier else title)
            self.setToolTip(wording.sentence(choices[self._number].support))
            restyle(self, "on", self._navigator.previewed == self._number)

    def enterEvent(self, event: QEnterEvent) -> None:
        if self._number < len(self._navigator.choices):
            self._navigator.preview(self._number)

    def leaveEvent(self, event: QEvent) -> None:
        if self._navigator.previewed == self._number:
            self._navigator.preview(None)


class FindingCard(QFrame):
    def __init__(self, session: Session, navigator: FindingNavigator) -> None:
        super().__init__()
        self._session, self._navigator = session, navigator
        self.setProperty("role", "card")
        self.setFixedHeight(HEIGHT)
        self.title, self.text, self.advice = Line("strong"), Paragraph("figures"), Line("small")
        self.count = Line("small", Qt.AlignmentFlag.AlignRight)
        self.count.setFixedWidth(104)
        self.advice.setFixedHeight(CHOICES_HEIGHT)
        self.choices = [ChoiceButton(navigator, n) for n in range(MOST_ALTERNATIVES)]
        self.accept = button("", self._answer_or_reopen, "compact")
        self.next = button("", navigator.sweep, "compact")
        for each in (self.accept, self.next):
            each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setLayout(
            column(
                row(self.title, self.count),
                self.text,
                row(*self.choices, self.advice, spacing=4),
                row(self.accept, self.next, spacing=6),
                spacing=4,
                margins=(10, 8, 10, 9),
            )
        )
        navigator.moved.connect(self._refresh)

    def _answer_or_reopen(self) -> None:
        navigator = self._navigator
        is_accepted = navigator.status is Status.ACCEPTED and navigator.previewed is None
        (navigator.reopen if is_accepted else navigator.answer)()

    def _refresh(self) -> None:
        navigator, finding = self._navigator, self._navigator.current
        title, text, advice = self._about(finding) if finding else self._about_the_sweep()
        self.title.setText(title)
        self.text.setText(text)
        self.advice.setText(navigator.obstacle or advice)
        here = [each for each, _ in navigator.here]
        is_one_of_many = finding in here and len(here) > 1
        place = (
            finding and is_one_of_many and f"{here.index(finding) + 1} of {len(here)} here (Tab)"
        )
        self.count.setText(place or "")
        for each in self.choices:
            each.refresh()
        verb = "Reopen" if navigator.status is Status.ACCEPTED else "Accept  (Enter)"
        self.accept.setText("Take it  (Enter)" if navigator.previewed is not None else verb)
        self.accept.setEnabled(bool(finding))
        onward = "Next  (Space)" if navigator.has_begun else "Sweep  (Space)"
        is_complete = navigator.is_done and self._session.run is not Run.RUNNING
        self.next.setText("✓ Sweep complete" if is_complete else onward)
        self.next.setEnabled(not navigator.is_done)
        restyle(self.next, "next", not navigator.is_done)

    def _about(self, finding: Finding) -> tuple[str, str, str]:
        advice = ADVICE.get(finding.kind, "Correct it, or accept it as it is.")
        record = self._session.record
        if self._navigator.choices:
            advice = "(A)"
        elif record and not record.finding_queue.needs_answer(finding):
            advice = "If the contour is right, just scroll on."
        text = f"{wording.sentence(finding.matter)}.".replace(" mm", "\N{NO-BREAK SPACE}mm")
        return finding.place, text, advice

    def _about_the_sweep(self) -> tuple[str, str, str]:
        navigator, session = self._navigator, self._session
        if session.run is Run.RUNNING and not navigator.queue:
            return "Contouring…", "Findings follow when the model has finished.", ""
        if navigator.is_done:
            return "The sweep is complete", "No finding is open, and no slice is left to see.", ""
        left = navigator.unseen and counted(len(navigator.unseen), "slice") + " to see"
        still_open = navigator.open_count and counted(navigator.open_count, "open finding")
        return (
            f"Slice {session.view.slice_index + 1}: no finding",
            "It can still be wrong, so check the contours before you go on.",
            " and ".join(each for each in (left, still_open) if each),
        )
