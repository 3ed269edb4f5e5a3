"""The three linked views, their layers, and where they look."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QGridLayout, QWidget

from uqviewer.imaging.boxes import Box, is_empty, joined
from uqviewer.imaging.planes import CORONAL, SAGITTAL, TRANSVERSE, Plane, Point
from uqviewer.imaging.structures import Role
from uqviewer.triage.findings.finding import Finding, Kind
from uqviewer_app.window.editor import Editor
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.layers.layer import Layer
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Tool
from uqviewer_app.window.views.drawing import rect_of
from uqviewer_app.window.views.mouse import MouseControl
from uqviewer_app.window.views.plane_view import PlaneView
from uqviewer_app.window.widgets import plain_label

# The views show the target with this much round it, and never less than the second figure.
SURROUNDINGS_MM, LEAST_MARGIN_MM = 30, 8
# The large view's share of the width, and the small ones'.
LARGE_SHARE, SMALL_SHARE = 65, 35
# Smoothing lets a changed pixel move the outline this many pixels away.
OUTLINE_REACH_PIXELS = 8
# A remark stays for this long, and longer for each of its letters.
NOTE_MS, NOTE_MS_PER_LETTER = 2000, 50


class Viewer(QWidget):
    def __init__(self, session: Session, editor: Editor, navigator: FindingNavigator) -> None:
        super().__init__()
        self._session = session
        self.layers: list[Layer] = []
        #: By axis.
        self.views = [PlaneView(session, axis, self.layers) for axis in range(3)]
        self.transverse, self.coronal, self.sagittal = self.views
        for view in self.views:
            MouseControl(view, editor)
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(2)
        self._arranged: object = None
        self._beside: QWidget | None = None
        self._arrange()

        self.note = plain_label(role="note", wrap=True)
        self.note.setParent(self)
        self.note.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.note.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.note.hide()
        self._fading = QTimer(self, singleShot=True)
        self._fading.timeout.connect(self.note.hide)

        #: Where the views were left by the program, until they have found the structures.
        self._unmoved: tuple[int, int, int] | None = None
        session.scan_changed.connect(self._start)
        session.review_changed.connect(self._find_structures)
        session.runner.provisional_changed.connect(self._find_structures)
        for signal in (session.display_changed, session.runner.provisional_changed):
            signal.connect(self._follow)
        navigator.shows_target = self._shows_target
        navigator.visited.connect(self._reveal_finding)
        editor.drew.connect(self._show_stroke)
        editor.began.connect(self._follow)
        editor.pointed.connect(self._show_pointer)

    @property
    def large(self) -> PlaneView:
        return self.views[self._session.view.large_axis]

    def add_layer(self, layer: Layer) -> None:
        layer.setParent(self)
        self.layers.append(layer)
        self.layers.sort(key=lambda each: each.depth)
        layer.changed.connect(self._follow)

    def show_beside(self, widget: QWidget | None) -> None:
        """It takes the place of the small views, as wide as the large one. None restores them."""
        if self._beside:
            self._grid.removeWidget(self._beside)
            self._beside.hide()
        self._beside = widget
        if widget:
            self._grid.addWidget(widget, 0, 2, 2, 1)
            widget.show()
        self._arrange()

    def say(self, text: str) -> None:
        note, room = self.note, self.large.width()
        note.setText(text)
        width = min(note.fontMetrics().horizontalAdvance(text) + 48, max(room - 80, 200))
        note.setGeometry((room - width) // 2, 34, width, note.heightForWidth(width))
        note.show()
        note.raise_()
        self._fading.start(NOTE_MS + NOTE_MS_PER_LETTER * len(text))

    def reset(self) -> None:
        self._session.reset_levels()
        for view in self.views:
            if view.camera:
                view.camera.frame_scan()
            view.update()

    def frame_structures(self) -> None:
        """Zoom to the target and its surroundings."""
        self._frame(self.views)

    def go_to_box(self, box: Box) -> None:
        """Cut through its middle in all three planes, and bring it into sight."""
        if not is_empty(box):
            index, row, column = ((side.start + side.stop) // 2 for side in box)
            self._session.go_to(slice_index=index, row=row, column=column)
            self._reveal(self.views, box)

    def _anatomy(self, of_model_only: bool = False) -> Box | None:
        """Round the model's targets; failing those, any target, or else every structure."""
        session = self._session
        if not session.review:
            return None
        structures = list(session.review.structures.values())
        masks = {each.id: each.mask for each in structures} | session.provisional
        targets = [each for each in structures if each.role is Role.TARGET]
        of_model = [each for each in targets if each.is_of_model]
        for group in [of_model] if of_model_only else [of_model, targets, structures]:
            if boxes := [masks[each.id].box for each in group if masks[each.id]]:
                return joined(*boxes)
        return None

    def _shows_target(self) -> bool:
        view, box = self.transverse, self._anatomy(of_model_only=True)
        sight = view.room.adjusted(-1, -1, 1, 1)
        return not box or sight.contains(view.to_device().mapRect(rect_of(box, TRANSVERSE)))

    def _frame(self, views: list[PlaneView]) -> None:
        if box := self._anatomy():
            for view in views:
                if view.camera:
                    view.camera.frame(box, SURROUNDINGS_MM, box, LEAST_MARGIN_MM)
                view.update()

    def _reveal(self, views: list[PlaneView], box: Box) -> None:
        for view in views:
            if view.camera:
                view.camera.reveal(view.room, box, LEAST_MARGIN_MM)
            view.update()

    def _follow(self) -> None:
        self._arrange()
        looking = self._session.view.tool is Tool.LOOK
        shape = Qt.CursorShape.ArrowCursor if looking else Qt.CursorShape.CrossCursor
        for view in self.views:
            view.follow()
            if view.cursor().shape() != shape:
                view.setCursor(shape)

    def _arrange(self) -> None:
        """The transverse view takes the place of the one that was enlarged."""
        large, with_sides = self._session.view.large_axis, self._session.view.side_views
        with_sides = with_sides and not self._beside
        if self._arranged == (large, with_sides, self._beside):
            return
        self._arranged = large, with_sides, self._beside
        for view in self.views:
            self._grid.removeWidget(view)
        self._grid.addWidget(self.views[large], 0, 0, 2, 1)
        for line, axis in enumerate((SAGITTAL, CORONAL)):
            self._grid.addWidget(self.views[TRANSVERSE if axis == large else axis], line, 1)
        for view in self.views:
            view.setVisible(with_sides or view.is_large)
        self._grid.setColumnStretch(0, LARGE_SHARE)
        self._grid.setColumnStretch(1, SMALL_SHARE * with_sides)
        self._grid.setColumnStretch(2, LARGE_SHARE * bool(self._beside))

    def _start(self) -> None:
        self.note.hide()
        self._unmoved = self._session.view.place if self._session.scan else None

    def _find_structures(self) -> None:
        """Once for each scan, when the first contours come, unless the user got there first."""
        session = self._session
        if not (self._unmoved and (box := self._anatomy())):
            return
        unmoved, self._unmoved = self._unmoved, None
        free = [view for view in self.views if view.camera and not view.camera.is_placed]
        self._frame(free)
        if session.view.place == unmoved and len(free) == len(self.views):
            self.go_to_box(box)

    def _reveal_finding(self, finding: Finding) -> None:
        self.note.hide()
        if finding.kind is not Kind.FLAGGED and not finding.kind.is_of_whole:
            target = self._anatomy(of_model_only=True) or finding.box
            self._reveal([self.transverse], joined(finding.box, target))

    def _show_stroke(self, plane: Plane, start: Point, end: Point, radius_mm: float) -> None:
        self.views[plane.axis].repaint_round(start, end, radius_mm, OUTLINE_REACH_PIXELS)

    def _show_pointer(self, *places: tuple[int, Point] | None) -> None:
        """The tool's ring has left the first place for the second."""
        if diameter_mm := self._session.view.tool_mm:
            for axis, point in filter(None, places):
                self.views[axis].repaint_round(point, point, diameter_mm / 2)
