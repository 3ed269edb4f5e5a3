"""The Dose tab: the DVH, and the site's goals."""

from collections import Counter
from collections.abc import Callable

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QScrollArea, QSizePolicy, QWidget

from uqviewer.dose.evaluation import GoalResult, Outcome
from uqviewer.dose.made_up import is_made_up
from uqviewer.dose.report import DoseReport
from uqviewer.formats.goals import Metric
from uqviewer.imaging.dose import NOT_RECALCULATED
from uqviewer_app import wording
from uqviewer_app.window.actions import Actions
from uqviewer_app.window.dose.chart import Align, paint_dvh
from uqviewer_app.window.dose.open_dose import Display, OpenDose, title_of
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import (
    DONE,
    MUTED,
    TEXT,
    WARNING,
    Choice,
    Line,
    action_button,
    column,
    plain_label,
    restyle,
    row,
)

OUTCOME_STYLES = {
    Outcome.MET: ("✓ Met", DONE),
    Outcome.FAILED: ("✕ Failed", "#ff7b72"),
    Outcome.DEPENDS: ("Depends ({} now) →", WARNING),
    Outcome.NOT_JUDGED: ("Not judged", MUTED),
}
NO_GOALS = "The site settings have no goals."
CHART_HEIGHT, ROW_HEIGHT = 170, 38


def goals_in_brief(report: DoseReport) -> str:
    counts = Counter(result.outcome for result in report.goals)
    words = {
        Outcome.FAILED: "failed",
        Outcome.DEPENDS: "in doubt",
        Outcome.NOT_JUDGED: "not judged",
        Outcome.MET: "met",
    }
    return ", ".join(f"{counts[each]} {word}" for each, word in words.items() if counts[each])


class DvhChart(QWidget):
    def __init__(self, session: Session, doses: OpenDose) -> None:
        super().__init__()
        self._session, self._doses = session, doses
        self.setFixedHeight(CHART_HEIGHT)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (review := self._doses.review):
            return
        own, chosen = review.record.review, self._session.structure
        colours = {s.name: s.colour for s in own.structures.values() if s.id not in own.hidden}
        with QPainter(self) as painter:
            paint_dvh(
                painter, QRectF(self.rect()), review.report, colours, chosen.name if chosen else ""
            )


class GoalList(QWidget):
    def __init__(self, doses: OpenDose, go_to_edge: Callable[[GoalResult], None]) -> None:
        super().__init__()
        self._doses, self._go_to_edge = doses, go_to_edge
        self.results: tuple[GoalResult, ...] = ()
        self.setMouseTracking(True)

    def follow(self) -> None:
        self.results = self._doses.review.report.goals if self._doses.review else ()
        self.setFixedHeight(ROW_HEIGHT * len(self.results))
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        shape = Qt.CursorShape
        self.setCursor(shape.PointingHandCursor if self._in_doubt(event) else shape.ArrowCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if result := self._in_doubt(event):
            self._go_to_edge(result)

    def _in_doubt(self, event: QMouseEvent) -> GoalResult | None:
        under = dict(enumerate(self.results)).get(int(event.position().y() // ROW_HEIGHT))
        return under if under and under.outcome is Outcome.DEPENDS else None

    def paintEvent(self, event: QPaintEvent) -> None:
        review = self._doses.review
        colours = (
            {s.name: s.colour for s in review.record.review.structures.values()} if review else {}
        )
        with QPainter(self) as painter:
            for n, result in enumerate(self.results):
                area = QRectF(0, n * ROW_HEIGHT, self.width(), ROW_HEIGHT)
                mark = QRectF(area.left() + 2, area.top() + 7, 3, area.height() - 14)
                painter.fillRect(mark, QColor(colours.get(result.structure, MUTED)))
                text, (outcome, colour) = (
                    area.adjusted(13, 3, -6, -3),
                    OUTCOME_STYLES[result.outcome],
                )
                _write(
                    painter, text, Align.AlignTop, f"{result.structure} {result.goal}", TEXT, True
                )
                is_met = result.value is not None and result.goal.is_met_by(result.value)
                outcome = outcome.format("met" if is_met else "fails")
                taken = _write(painter, text, Align.AlignBottom | Align.AlignRight, outcome, colour)
                figure = wording.sentence(result.figure)
                _write(
                    painter, text.adjusted(0, 0, -taken - 8, 0), Align.AlignBottom, figure, MUTED
                )


def _write(
    painter: QPainter, area: QRectF, align: Align, text: str, colour: str, bold: bool = False
) -> int:
    """Returns the width taken."""
    font = painter.font()
    font.setPixelSize(12)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    painter.setFont(font)
    painter.setPen(QColor(colour))
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(area.width()))
    painter.drawText(area, align, text)
    return painter.fontMetrics().horizontalAdvance(text)


class DosePanel(QScrollArea):
    def __init__(
        self,
        session: Session,
        doses: OpenDose,
        commands: Actions,
        go_to_edge: Callable[[GoalResult], None],
    ) -> None:
        super().__init__(widgetResizable=True)
        self._session, self._doses = session, doses
        self.choice = Choice(placeholderText="Choose a dose")
        self.choice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.choice.activated.connect(self._choose)
        self.chart, self.goals = DvhChart(session, doses), GoalList(doses, go_to_edge)
        self.figures = Line("figures")
        self.remarks = plain_label(role="small", wrap=True)
        self.remarks.setProperty("tone", "warning")
        self.notes = plain_label(role="small", wrap=True)
        style = Qt.ToolButtonStyle.ToolButtonTextOnly
        displays = [
            action_button(commands[f"dose.{each.name.lower()}"], "segment", style)
            for each in Display
        ]
        top = row(self.choice, *displays, spacing=3)
        top.setStretch(0, 1)
        page = QWidget()
        parts = top, self.remarks, self.chart, self.figures, self.goals, self.notes, None
        page.setLayout(column(*parts, spacing=4, margins=(0, 6, 2, 0)))
        self.setWidget(page)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._chosen_id = 0
        doses.changed.connect(self._fill)
        session.display_changed.connect(self._follow_structure)

    def _choose(self, index: int) -> None:
        if (number := self.choice.itemData(index)) is not None:
            self._doses.open(self._doses.offered[number].file)
        # The list names a dose only once it is open.
        self._fill()

    def _fill(self) -> None:
        review, choice = self._doses.review, self.choice
        title = title_of(review.dose) if review else ""
        items = [(title, None)] * bool(review) + [
            (each.title, n)
            for n, each in enumerate(self._doses.offered)
            if not (review and review.dose.uid == each.uid)
        ]
        if items != [(choice.itemText(n), choice.itemData(n)) for n in range(choice.count())]:
            choice.clear()
            for text, number in items:
                choice.addItem(text, number)
        choice.setCurrentIndex(0 if review else -1)
        remarks = review.dose.remarks if review else ()
        notes = [each for each in review.report.notes if each not in remarks] if review else []
        self.remarks.setText(" ".join(remarks))
        self.remarks.setVisible(bool(remarks))
        self.notes.setText("\n".join(notes + [NO_GOALS] * bool(review and not review.report.goals)))
        self.goals.follow()
        self._show_structure()

    def _follow_structure(self) -> None:
        if self._chosen_id != self._session.view.structure_id:
            self._show_structure()

    def _show_structure(self) -> None:
        self._chosen_id = self._session.view.structure_id
        review, chosen, text = self._doses.review, self._session.structure, ""
        own = review.report.structures.get(chosen.name) if review and chosen else None
        if review and own and own.dvh.volume_ml:
            metrics = Metric("mean"), Metric("D", 95), Metric("D", 5)
            figures = ", ".join(f"{each} {own.dvh.value(each):.1f}" for each in metrics)
            text = f"{own.name}: {figures} {review.dose.unit}"
        self.figures.setText(text)
        self.chart.update()


class GoalsLine(Line):
    """Always in sight, so that a goal that an edit breaks is seen from any tab."""

    def __init__(self, doses: OpenDose) -> None:
        super().__init__("small")
        self._doses = doses
        doses.changed.connect(self._follow)
        self.hide()

    def _follow(self) -> None:
        report = self._doses.review.report if self._doses.review else None
        self.setVisible(bool(report and report.goals))
        if report:
            kind = "Made-up dose" if is_made_up(report.dose) else "Dose"
            kind = "Reference dose" if NOT_RECALCULATED in report.dose.remarks else kind
            self.setText(f"{kind} goals: {goals_in_brief(report)}")
            all_met = all(result.outcome is Outcome.MET for result in report.goals)
            restyle(self, "tone", "good" if all_met else "warning")
