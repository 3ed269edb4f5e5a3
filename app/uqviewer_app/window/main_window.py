"""The window: it lays the widgets out round one Session."""

from pathlib import Path

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QResizeEvent
from PySide6.QtWidgets import QFrame, QMainWindow, QStackedWidget, QWidget

from uqviewer.errors import UQViewerError
from uqviewer.settings import open_site
from uqviewer_app import wording
from uqviewer_app.window import menus
from uqviewer_app.window.actions import Actions
from uqviewer_app.window.command import Command
from uqviewer_app.window.dialogs.approval import ApprovalDialog
from uqviewer_app.window.dialogs.help import show_help
from uqviewer_app.window.dialogs.reviews import ReviewsDialog
from uqviewer_app.window.editor import Editor
from uqviewer_app.window.features import FEATURES
from uqviewer_app.window.file_commands import file_commands
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.in_use import InUse
from uqviewer_app.window.layers.band import BandLayer
from uqviewer_app.window.layers.contours import ContourLayer, ProvisionalLayer
from uqviewer_app.window.layers.findings import FindingLayer
from uqviewer_app.window.layers.maps import MapLayer
from uqviewer_app.window.layers.tool import ChangeLayer, ToolLayer
from uqviewer_app.window.models import Models
from uqviewer_app.window.panels.banner import Banner
from uqviewer_app.window.panels.bars import DisplayBar, ToolRail
from uqviewer_app.window.panels.flag_strip import FlagStrip
from uqviewer_app.window.panels.patient import PatientLabel
from uqviewer_app.window.panels.readout import Readout
from uqviewer_app.window.panels.side_panel import SidePanel
from uqviewer_app.window.patient_note import NoteBar
from uqviewer_app.window.scan_opener import ScanOpener
from uqviewer_app.window.session import Session
from uqviewer_app.window.structure_commands import StructureCommands
from uqviewer_app.window.views.viewer import Viewer
from uqviewer_app.window.welcome import Welcome
from uqviewer_app.window.widgets import (
    button,
    column,
    icon,
    message_box,
    plain_label,
    refuse_focus,
    row,
)
from uqviewer_app.window.workspace import SectionMaker, Workspace

# The side panel's share of the window's width, and its limits.
PANEL_SHARE, PANEL_WIDTHS = 0.21, (340, 460)
PATIENT_WIDTHS = (380, 520)


class MainWindow(QMainWindow):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._may_close = False
        self.setWindowTitle("UQViewer")
        self.setWindowIcon(icon("uqviewer"))
        self.setAcceptDrops(True)

        self.navigator, self.editor = FindingNavigator(self, session), Editor(session)
        self.files = ScanOpener(self, session)
        self.models = Models(self, session, self.files)
        self.viewer = Viewer(session, self.editor, self.navigator)
        for layer in (
            MapLayer(session),
            BandLayer(session),
            ProvisionalLayer(session),
            ChangeLayer(self.editor),
            FindingLayer(session, self.navigator),
            ContourLayer(session, self.editor),
            ToolLayer(session, self.editor),
        ):
            self.viewer.add_layer(layer)
        self.note_bar = NoteBar(session)
        self.commands = Actions(self)
        self._fill_menus()
        self.patient, self.banner = PatientLabel(session), Banner(session, self.models.run)
        self.bar = DisplayBar(session, self.commands)
        self.strip = FlagStrip(session, self.navigator)
        self.panel = SidePanel(session, self.navigator, self.commands)
        self.readout = Readout(session, self.editor, self.viewer.layers)
        self.record_sections: list[SectionMaker] = []
        self.unsaved = plain_label(wrap=True)
        self._alert = QFrame()
        self.welcome = Welcome(session, self.files)

        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self._review_page())
        self.in_use = InUse(self, session)
        self.setCentralWidget(central := QWidget())
        central.setLayout(column(self.in_use.notice, self._pages, spacing=0))
        self.status = plain_label(role="muted")
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().setContentsMargins(8, 0, 0, 0)
        self.statusBar().addWidget(self.readout, stretch=1)
        self.statusBar().addPermanentWidget(self.in_use.label)
        self.statusBar().addPermanentWidget(self.status)
        self.statusBar().addPermanentWidget(plain_label(wording.RESEARCH_USE, "notice"))

        parts = self.files, self.commands, self.viewer, self.panel, self.record_sections
        workspace = Workspace(self, session, *parts, self.navigator)
        #: What each feature returned, which this keeps alive.
        self.features = {add.__name__: add(workspace) for add in FEATURES}

        self.files.noted.connect(self._note)
        session.noted.connect(self._note)
        session.refused.connect(lambda title, text: message_box(self, title, text).open())
        session.scan_changed.connect(self._show_page)
        session.model_changed.connect(self._show_model)
        for signal in (session.run_changed, session.autosave.changed, session.scan_changed):
            signal.connect(self._show_status)
        for signal in (
            *(session.display_changed, session.run_changed, self.navigator.moved),
            *(self.editor.began, self.files.reception.changed),
        ):
            signal.connect(self.commands.refresh)
        self._show_page()
        self.resize(QSize(1600, 1000).boundedTo(self.screen().availableSize()))

    def closeEvent(self, event: QCloseEvent) -> None:
        self.session.end_stroke()
        if self.files.writing.busy:
            event.ignore()
            self.files.writing.idle.connect(self.close, Qt.ConnectionType.SingleShotConnection)
        elif self.session.autosave.work_at_risk and not self._may_close:
            event.ignore()
            self.files.unless_edits_are_lost(self._close_regardless)
        else:
            self.files.close()
            self.session.close()

    def resizeEvent(self, event: QResizeEvent) -> None:
        for widget, (least, most), share in (
            (self.panel, PANEL_WIDTHS, PANEL_SHARE),
            (self.patient, PATIENT_WIDTHS, 0.28),
        ):
            widget.setMinimumWidth(least)
            widget.setMaximumWidth(min(max(round(self.width() * share), least), most))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        urls = event.mimeData().urls()
        if urls and urls[0].isLocalFile():
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.files.open_path(Path(event.mimeData().urls()[0].toLocalFile()))

    def _fill_menus(self) -> None:
        session, add = self.session, self.commands.add
        add("file", file_commands(self, session, self.files))
        stored = Command("file.reviews", "Stored reviews…", ("Ctrl+H",), self._show_reviews)
        close = Command(
            "file.close",
            "Close the scan",
            ("Ctrl+W",),
            lambda: self.files.unless_edits_are_lost(session.close_scan),
            enabled=lambda: session.scan,
        )
        add("file", [None, stored, close, None], before="file.quit")
        add("edit", menus.edit_menu(session, self.editor))
        add("structure", StructureCommands(self, session, self.viewer).menu())
        add("view", menus.view_menu(session, self.viewer))
        add(
            "review",
            menus.review_menu(session, self.navigator, self._finish, self._approve, self._save_pdf),
        )
        ask = self.note_bar.ask_to_edit
        note = Command(
            "review.note", "Note for this patient…", (), ask, enabled=lambda: session.scan
        )
        add("review", [None, note])
        add("model", self.models.menu())
        keys = Command(
            "help.keys", "Keys and mouse", ("F1",), lambda: show_help(self, self.commands)
        )
        add("help", [keys])

    def _review_page(self) -> QWidget:
        self._alert.setObjectName("alert")
        retry = button("Try again", self.session.autosave.save, "glass")
        self._alert.setLayout(alert := row(self.unsaved, retry, margins=(14, 5, 12, 5)))
        alert.setStretch(0, 1)
        self._alert.hide()
        images = column(self.bar, self.viewer, self.strip, spacing=0)
        images.setStretch(1, 1)
        body = row(ToolRail(self.commands), images, self.panel, spacing=0)
        header = row(self.patient, self.banner, spacing=0)
        for layout, stretches in ((body, (0, 1, 1)), (header, (1, 1))):
            for n, stretch in enumerate(stretches):
                layout.setStretch(n, stretch)
        page = QWidget()
        page.setLayout(whole := column(header, self.note_bar, self._alert, body, spacing=0))
        whole.setStretchFactor(body, 1)
        refuse_focus(page)
        return page

    def _close_regardless(self) -> None:
        self._may_close = True
        # If the save has just ended, this runs within closeEvent, where Qt ignores `close`.
        QTimer.singleShot(0, self.close)

    def _finish(self) -> None:
        # The writers and the record's template engine would slow the start.
        from uqviewer_app.window.dialogs.finish import FinishDialog

        session = self.session
        session.end_stroke()
        if self.files.writing.busy:
            session.note("An export is still being written; finish in a moment.")
        elif record := session.record:
            try:
                FinishDialog(self, session, record, open_site(), self.files, self.record_sections)
            except UQViewerError as error:
                session.refuse("Cannot finish the review", str(error))

    def _approve(self) -> None:
        self.session.end_stroke()
        if self.session.record:
            ApprovalDialog(self, self.session, self.session.record)

    def _save_pdf(self) -> None:
        # Its template engine would slow the start.
        from uqviewer_app.window.pdf_record import ask_for_record

        ask_for_record(self, self.session, self.record_sections)

    def _show_reviews(self) -> None:
        ReviewsDialog(self, self.session, self.files).finished.connect(self._show_page)

    def _note(self, text: str) -> None:
        """Work under way stays in the status bar. An outcome shows over the image."""
        is_outcome = bool(text and self.session.scan) and not text.endswith("…")
        self.statusBar().showMessage("" if is_outcome else text, 0 if text.endswith("…") else 8000)
        if is_outcome:
            self.viewer.say(text)

    def _show_page(self) -> None:
        if not self.session.scan:
            self.welcome.reload()
        self._pages.setCurrentIndex(bool(self.session.scan))

    def _show_model(self) -> None:
        self.commands.replace("model", self.models.menu())

    def _show_status(self) -> None:
        session, parts = self.session, [""]
        if prediction := session.prediction:
            seconds = session.runner.seconds
            took = "restored" if seconds is None else f"{seconds:.1f} s"
            parts.append(f"{prediction.sampling.passes} passes, {took}")
        self.status.setToolTip(f"Run on {prediction.device}" if prediction else "")
        problem = session.autosave.problem
        if session.scan:
            parts.append(
                "Saved" if session.autosave.is_saved else "Not saved" if problem else "Saving…"
            )
        self.status.setText("  ·  ".join(parts).lstrip())
        self.unsaved.setText(
            f"This review is not being saved. {problem} Until then, only an export keeps your work."
        )
        self._alert.setVisible(bool(problem))
