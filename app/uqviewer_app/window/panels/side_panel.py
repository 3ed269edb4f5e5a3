"""The column beside the images, in the order of the work: structures, findings, sign-off."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QSizePolicy, QTabWidget

from uqviewer_app.window.actions import Actions
from uqviewer_app.window.editor import Editor
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.panels.compare import ComparePanel
from uqviewer_app.window.panels.findings import FindingsPanel
from uqviewer_app.window.panels.structures import StructureList
from uqviewer_app.window.panels.thresholds import ThresholdsPanel
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import action_button, column, restyle, row


class SidePanel(QFrame):
    def __init__(
        self, session: Session, editor: Editor, navigator: FindingNavigator, actions: Actions
    ) -> None:
        super().__init__()
        self.setObjectName("side")
        self._session, self._navigator = session, navigator
        self.structures = StructureList(session, editor, navigator)
        self.findings = FindingsPanel(session, navigator)
        self.thresholds, self.compare = ThresholdsPanel(session), ComparePanel(session, actions)
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.tabBar().setExpanding(True)
        self.tabs.tabBar().setDrawBase(False)
        self.tabs.addTab(self.findings, "Findings")
        self.tabs.addTab(self.thresholds, "Thresholds")
        self.tabs.addTab(self.compare, "Compare")
        self.buttons = {
            action.iconText(): action_button(action, "push", Qt.ToolButtonStyle.ToolButtonTextOnly)
            for action in actions.named("Approve", "Export", "Send", "Record")
        }
        for each in self.buttons.values():
            each.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        foot = row(*self.buttons.values(), spacing=6)
        self.setLayout(column(self.structures, self.tabs, foot, spacing=6, margins=(10, 8, 10, 10)))
        navigator.changed.connect(self._show_progress)
        navigator.visited.connect(lambda: self.tabs.setCurrentWidget(self.findings))
        session.scan_changed.connect(lambda: self.tabs.setCurrentWidget(self.findings))
        session.compared.connect(self._show_comparison)

    def _show_comparison(self) -> None:
        if self._session.comparison:
            self.tabs.setCurrentWidget(self.compare)

    def _show_progress(self) -> None:
        """The button for the next step stands out."""
        count, review = self._navigator.open_count, self._session.review
        self.tabs.setTabText(0, f"Findings  {count}" if count else "Findings")
        approved = bool(review and len(review.approvals) == len(self._session.structures))
        restyle(self.findings.next, "next", bool(count))
        restyle(self.buttons["Approve"], "next", not (count or approved))
        restyle(self.buttons["Export"], "next", approved)
