"""The column beside the images, in the order of the work: structures, findings, sign-off."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QSizePolicy, QSplitter, QTabWidget, QWidget

from uqviewer_app.window.actions import Actions
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.panels.bars import menu_button
from uqviewer_app.window.panels.findings import FindingsPanel
from uqviewer_app.window.panels.structures import StructuresPanel
from uqviewer_app.window.panels.thresholds import ThresholdsPanel
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run
from uqviewer_app.window.widgets import action_button, column, refuse_focus, restyle, row

# Until the user drags the divider, the structures take at most this share of the height.
STRUCTURES_SHARE = 0.42


class SidePanel(QFrame):
    def __init__(self, session: Session, navigator: FindingNavigator, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("side")
        self._session, self._navigator = session, navigator
        self.structures = StructuresPanel(session, navigator, actions)
        self.findings = FindingsPanel(session, navigator)
        self.thresholds = ThresholdsPanel(session)
        self.tabs = QTabWidget(documentMode=True, usesScrollButtons=False)
        self.tabs.setElideMode(Qt.TextElideMode.ElideNone)
        self.tabs.tabBar().setExpanding(True)
        self.tabs.tabBar().setDrawBase(False)
        self.tabs.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.tabs.addTab(self.findings, "Findings")
        self.tabs.addTab(self.thresholds, "Thresholds")
        self._sections = column(spacing=2, margins=(8, 0, 0, 0))
        lower = QWidget()
        lower.setLayout(layout := column(self._sections, self.tabs, spacing=0))
        layout.setStretch(1, 1)
        self._divider = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._divider.addWidget(self.structures)
        self._divider.addWidget(lower)
        self._is_divided_by_user = False
        self._divider.splitterMoved.connect(self._keep_division)

        style = Qt.ToolButtonStyle.ToolButtonTextOnly
        self.finish = action_button(actions["review.finish"], "push", style)
        self.finish.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        steps = "review.approve", "file.export", "file.send", "review.record"
        foot = row(self.finish, menu_button("More", "push", actions, steps), spacing=6)
        self.setLayout(column(self._divider, foot, spacing=6, margins=(10, 4, 10, 10)))
        navigator.changed.connect(self._show_progress)
        navigator.visited.connect(lambda: self.tabs.setCurrentWidget(self.findings))
        session.scan_changed.connect(lambda: self.tabs.setCurrentWidget(self.findings))

    def add_tab(self, page: QWidget, title: str) -> None:
        """Keep the title to one short word. Show it with `tabs.setCurrentWidget`."""
        self.tabs.insertTab(self.tabs.indexOf(self.thresholds), page, title)
        refuse_focus(self)

    def add_section(self, section: QWidget) -> None:
        """It is always in sight, under the structures, so keep it to a line or two."""
        self._sections.addWidget(section)
        refuse_focus(self)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._divide()

    def _keep_division(self) -> None:
        self._is_divided_by_user = True

    def _divide(self) -> None:
        if not self._is_divided_by_user:
            total = self._divider.height()
            upper = self.structures.height_within(round(STRUCTURES_SHARE * total))
            self._divider.setSizes([upper, total - upper - self._divider.handleWidth()])

    def _show_progress(self) -> None:
        """The button for the next step stands out."""
        count = self._navigator.open_count
        self.tabs.setTabText(0, f"Findings {count}" if count else "Findings")
        restyle(
            self.finish, "next", self._navigator.is_done and self._session.run is not Run.RUNNING
        )
        self._divide()
