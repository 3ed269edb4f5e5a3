"""Adds the dose to the window."""

from functools import partial

from PySide6.QtWidgets import QFileDialog

from uqviewer.dose.evaluation import GoalResult, Outcome
from uqviewer.dose.made_up import is_made_up
from uqviewer.review.record import ReviewRecord
from uqviewer_app.window.command import Command, Menu
from uqviewer_app.window.dialogs.browse import browse
from uqviewer_app.window.dose.layer import DoseLayer
from uqviewer_app.window.dose.open_dose import Display, OpenDose
from uqviewer_app.window.dose.panel import DosePanel, GoalsLine
from uqviewer_app.window.dose.record_section import dose_section
from uqviewer_app.window.workspace import RecordSection, Workspace

DISPLAY_TITLES = {
    Display.LINES: "Isodose lines",
    Display.WASH: "Colour wash",
    Display.OFF: "Hide the dose",
}


def add_dose(workspace: Workspace) -> "DoseFeature":
    return DoseFeature(workspace)


class DoseFeature:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, session, side = workspace, workspace.session, workspace.panel
        self.doses = OpenDose(session, workspace.files)
        workspace.commands.add_menu("dose", "&Dose")
        workspace.commands.add("dose", self._menu())
        self.panel = DosePanel(session, self.doses, workspace.commands, self.go_to_edge)
        self.goals_line = GoalsLine(self.doses)
        side.add_tab(self.panel, "Dose")
        side.add_section(self.goals_line)
        workspace.viewer.add_layer(DoseLayer(self.doses))
        workspace.record_sections.append(self._section)
        workspace.files.dose_chosen.connect(self.doses.open)
        self.doses.changed.connect(self._follow)
        side.tabs.currentChanged.connect(self._reveal_made_up_dose)
        self._follow()

    def go_to_edge(self, result: GoalResult | None = None) -> None:
        """That decides this goal; or else, the first goal that depends on the contour."""
        session = self._workspace.session
        session.end_stroke()
        self.doses.update()
        if not (review := self.doses.review):
            return
        in_doubt = (each for each in review.report.goals if each.outcome is Outcome.DEPENDS)
        edges = map(review.deciding_edge, [result] if result else in_doubt)
        if not (edge := next(filter(None, edges), None)):
            session.note("No goal depends on a doubtful edge.")
            return

        def list_edge(record: ReviewRecord) -> None:
            queue = record.finding_queue
            queue.stretches = [*(each for each in queue.stretches if each.key != edge.key), edge]

        session.change(list_edge)
        self._workspace.navigator.visit(edge)

    def _menu(self) -> Menu:
        session, doses = self._workspace.session, self.doses

        def is_open() -> bool:
            return bool(doses.review)

        def display(kind: Display) -> Command:
            return Command(
                f"dose.{kind.name.lower()}",
                DISPLAY_TITLES[kind],
                (),
                partial(doses.show, kind),
                kind.value,
                enabled=is_open,
                checked=lambda: doses.display is kind,
            )

        return [
            Command("dose.open", "Open a dose…", (), self._ask, enabled=lambda: session.scan),
            Command("dose.close", "Close the dose", (), doses.close, enabled=is_open),
            None,
            *map(display, Display),
            Command(
                "dose.next_display",
                "Next dose display",
                ("Shift+D",),
                self._next_display,
                enabled=is_open,
            ),
            None,
            Command(
                "dose.edge",
                "Go to the edge that decides a goal",
                ("D",),
                self.go_to_edge,
                enabled=is_open,
            ),
        ]

    def _ask(self) -> None:
        title = "Open an RTDOSE, or a dose in gray as NIfTI or NRRD"
        browse(self._workspace.window, title, QFileDialog.FileMode.ExistingFile, self.doses.open)

    def _next_display(self) -> None:
        kinds = list(Display)
        self.doses.show(kinds[(kinds.index(self.doses.display) + 1) % len(kinds)])

    def _follow(self) -> None:
        tabs = self._workspace.panel.tabs
        tabs.setTabVisible(tabs.indexOf(self.panel), bool(self.doses.review or self.doses.offered))
        self._workspace.commands.refresh()

    def _reveal_made_up_dose(self) -> None:
        """The demo opens on the contours alone."""
        review, is_on_show = self.doses.review, self.panel.isVisible()
        if is_on_show and review and is_made_up(review.dose) and self.doses.display is Display.OFF:
            self.doses.show(Display.LINES)

    def _section(self, record: ReviewRecord) -> RecordSection | None:
        self.doses.update()
        review = self.doses.review
        return dose_section(review) if review and review.record is record else None
