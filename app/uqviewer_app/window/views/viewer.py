"""The three linked views, and where they look."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QWidget

from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.boxes import Box, bounding_box, inside, is_empty
from uqviewer.triage.findings.finding import TARGET_LABEL, Finding
from uqviewer_app.window.editor import Editor
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.session import Session
from uqviewer_app.window.views.mouse import MouseControl
from uqviewer_app.window.views.side_view import CORONAL, SAGITTAL, SideView
from uqviewer_app.window.views.slice_view import SliceView
from uqviewer_app.window.widgets import column, plain_label, row

STRUCTURES_MARGIN_MM = 10
# A finding is seen with at least this much of its surroundings.
FINDING_MARGIN_MM, FINDING_FIELD_MM = 12, 80
NOTE_MS = 5000


class Viewer(QWidget):
    def __init__(self, session: Session, editor: Editor, navigator: FindingNavigator) -> None:
        super().__init__()
        self._session = session
        self.transverse = SliceView(session, editor, navigator)
        self.sagittal, self.coronal = SideView(session, SAGITTAL), SideView(session, CORONAL)
        self._views = (self.transverse, self.sagittal, self.coronal)
        self.mouse = MouseControl(self.transverse, editor)
        self.mouse.hovered.connect(self.transverse.move_cursor)
        MouseControl(self.sagittal), MouseControl(self.coronal)
        self._sides = QWidget()
        self._sides.setLayout(column(self.sagittal, self.coronal, spacing=2))
        layout = row(self.transverse, self._sides, spacing=2)
        layout.setStretch(0, 72)
        layout.setStretch(1, 28)
        self.setLayout(layout)

        self.note = plain_label(role="note", wrap=True)
        self.note.setParent(self)
        self.note.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.note.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.note.hide()
        self._fading = QTimer(self, singleShot=True, interval=NOTE_MS)
        self._fading.timeout.connect(self.note.hide)

        #: Where the views were left by the program, until they have found the structures.
        self._unmoved: tuple[int, int, int] | None = None
        session.noted.connect(self.say)
        session.display_changed.connect(lambda: self._sides.setVisible(session.view.side_views))
        session.scan_changed.connect(self._start)
        session.review_changed.connect(self._find_structures)
        session.runner.drafted.connect(self._find_structures)
        navigator.visited.connect(self._frame_finding)

    def say(self, text: str) -> None:
        note, room = self.note, self.transverse.width()
        note.setText(text)
        width = min(note.fontMetrics().horizontalAdvance(text) + 48, max(room - 80, 200))
        note.setGeometry((room - width) // 2, 40, width, note.heightForWidth(width))
        note.show()
        note.raise_()
        self._fading.start()

    def reset(self) -> None:
        self._session.reset_levels()
        for view in self._views:
            view.frame_scan()

    def frame_structures(self) -> None:
        labels = self._labels()
        if labels is not None and not is_empty(box := bounding_box(labels)):
            for view in self._views:
                view.frame(box, STRUCTURES_MARGIN_MM)

    def _labels(self) -> Labels | None:
        review, draft = self._session.review, self._session.runner.draft
        return draft if draft is not None or not review else review.labels

    def _start(self) -> None:
        self.note.hide()
        self._unmoved = self._session.view.place if self._session.scan else None

    def _find_structures(self) -> None:
        """Once for each scan, when the first contours come, unless the user got there first."""
        session, labels = self._session, self._labels()
        if not self._unmoved or labels is None or not session.review:
            return
        if session.review.base is None and session.runner.draft is None:
            return
        unmoved, self._unmoved = self._unmoved, None
        if is_empty(box := bounding_box(labels)):
            return
        for view in self._views:
            if not view.is_placed:
                view.frame(box, STRUCTURES_MARGIN_MM)
        if session.view.place == unmoved and not self.transverse.is_placed:
            target: Box = inside(box, bounding_box(labels[box] == TARGET_LABEL))
            index, down, across = (
                (side.start + side.stop) // 2 for side in (box if is_empty(target) else target)
            )
            session.go_to(slice_index=index, row=down, column=across)

    def _frame_finding(self, finding: Finding) -> None:
        self.note.hide()
        self.transverse.frame(finding.box, FINDING_MARGIN_MM, FINDING_FIELD_MM)
