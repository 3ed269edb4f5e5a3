"""The window: it lays the widgets out round one Session."""

from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QGridLayout,
    QMainWindow,
    QScrollArea,
    QSizePolicy,
    QStackedWidget,
    QWidget,
)

from uqviewer_app import wording
from uqviewer_app.window.actions import Actions
from uqviewer_app.window.banner import Banner
from uqviewer_app.window.controls import Controls
from uqviewer_app.window.files import Files
from uqviewer_app.window.flag_strip import FlagStrip
from uqviewer_app.window.mouse import MouseControl
from uqviewer_app.window.patient_label import PatientLabel
from uqviewer_app.window.readout import Readout
from uqviewer_app.window.session import Session
from uqviewer_app.window.slice_view import SliceView
from uqviewer_app.window.welcome import Welcome
from uqviewer_app.window.widgets import icon, plain_label

PANEL_WIDTH = 320


class MainWindow(QMainWindow):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._may_close = False
        self.setWindowTitle("UQViewer")
        self.setWindowIcon(icon("uqviewer"))
        self.setAcceptDrops(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.resize(QSize(1400, 920).boundedTo(self.screen().availableSize()))

        self.files = Files(self, session)
        self.view = SliceView(session)
        self.commands = Actions(self, session, self.files, self.view)
        self.banner, self.strip = Banner(session), FlagStrip(session)
        self.controls, self.readout = Controls(session, self.commands.panel), Readout(session)
        self.patient = PatientLabel(session)
        self._run_note = plain_label(role="muted")
        MouseControl(self.view, session).hovered.connect(self.readout.show_point)

        self._pages = QStackedWidget()
        self._pages.addWidget(Welcome(self.files))
        self._pages.addWidget(self._review_page())
        self.setCentralWidget(self._pages)
        self._add_toolbar()
        self.readout.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.statusBar().addWidget(self.readout, stretch=1)
        self.statusBar().addPermanentWidget(self._run_note)
        self.statusBar().addPermanentWidget(plain_label(wording.RESEARCH_USE, "notice"))

        self.files.noted.connect(self._note)
        session.scan_changed.connect(lambda: self._pages.setCurrentIndex(1))
        session.run_changed.connect(self._show_run)

    def closeEvent(self, event: QCloseEvent) -> None:
        review = self.session.review
        if self.files.writing.busy:
            event.ignore()
            self.files.writing.idle.connect(self.close, Qt.ConnectionType.SingleShotConnection)
        elif review and review.has_unexported_edits and not self._may_close:
            event.ignore()
            self.files.unless_edits_are_lost(self._close_regardless)
        else:
            self.files.reading.abandon()
            self.session.worker.close()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        urls = event.mimeData().urls()
        if urls and urls[0].isLocalFile():
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.files.open_path(Path(event.mimeData().urls()[0].toLocalFile()))

    def _close_regardless(self) -> None:
        self._may_close = True
        self.close()

    def _review_page(self) -> QWidget:
        panel = QScrollArea(widgetResizable=True)
        panel.setWidget(self.controls)
        panel.setFixedWidth(PANEL_WIDTH)
        panel.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        panel.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        page = QWidget()
        layout = QGridLayout(page)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.banner, 0, 0, 1, 2)
        layout.addWidget(self.view, 1, 0)
        layout.addWidget(self.strip, 2, 0)
        layout.addWidget(panel, 1, 1, 2, 1)
        layout.setRowStretch(1, 1)
        return page

    def _add_toolbar(self) -> None:
        toolbar = self.addToolBar("Tools")
        toolbar.setMovable(False)
        toolbar.setIconSize(QSize(20, 20))
        toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        for group in filter(None, self.commands.toolbar_groups):
            toolbar.addActions(group)
            toolbar.addSeparator()
        toolbar.addWidget(self.patient)

    def _note(self, text: str) -> None:
        self.statusBar().showMessage(text, 0 if text.endswith("…") else 8000)

    def _show_run(self) -> None:
        prediction = self.session.prediction
        self._run_note.setText(
            f"{prediction.sampling.passes} passes in {self.session.run_seconds:.1f} s "
            f"({prediction.device})"
            if prediction
            else ""
        )
