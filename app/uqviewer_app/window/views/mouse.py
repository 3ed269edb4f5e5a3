"""What the mouse does on the images."""

from PySide6.QtCore import QEvent, QObject, QPointF, Qt
from PySide6.QtGui import QMouseEvent, QWheelEvent

from uqviewer_app.window.editor import Editor
from uqviewer_app.window.state import PLACE_FIELDS, Tool
from uqviewer_app.window.views.plane_view import PlaneView

Button, Modifier = Qt.MouseButton, Qt.KeyboardModifier
WHEEL_NOTCH = 120
# Drag this many screen pixels to double the zoom or the window's width.
DOUBLING_PIXELS = 200
# A press that moves less than this is a click.
CLICK_PIXELS = 4

MOUSE_HELP = (
    ("Wheel", "Change slice"),
    ("Shift+wheel", "Move the edge under the pointer"),
    ("Left drag", "Use the tool; with none, window and level"),
    ("Click, Shift+click", "Move the other views there"),
    ("Double click", "Enlarge that view"),
    ("Right drag, Ctrl+wheel", "Zoom"),
    ("Middle drag, Ctrl+drag", "Pan"),
)


class MouseControl(QObject):
    """Turns one view's mouse events into moves of its camera, of the slice, or of a tool."""

    def __init__(self, view: PlaneView, editor: Editor) -> None:
        super().__init__(view)
        self._view, self._session, self._editor = view, view.session, editor
        self._button = Button.NoButton
        self._doing = ""
        self._pressed_at = self._last = QPointF()
        self._wheel = 0
        view.setMouseTracking(True)
        view.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QWheelEvent):
            self._turn(event)
        elif isinstance(event, QMouseEvent):
            if event.type() == QEvent.Type.MouseMove:
                self._move(event)
            elif event.type() == QEvent.Type.MouseButtonRelease:
                self._release(event)
            elif event.type() == QEvent.Type.MouseButtonDblClick and self._enlarges(event):
                self._enlarge()
            else:
                self._press(event)
        else:
            if event.type() == QEvent.Type.Leave:
                self._editor.point_at(self._view.axis, None)
            return False
        event.accept()
        return True

    def _enlarges(self, event: QMouseEvent) -> bool:
        """In the large view, two quick dabs of a tool are just that."""
        is_dab = self._view.is_large and self._session.view.tool is not Tool.LOOK
        return event.button() == Button.LeftButton and not is_dab

    def _enlarge(self) -> None:
        session, self._doing = self._session, ""
        # The first of the two clicks was not meant for the tool.
        session.abandon_stroke()
        if self._view.is_large:
            session.show(side_views=not session.view.side_views)
        else:
            session.show(large_axis=self._view.axis)

    def _press(self, event: QMouseEvent) -> None:
        self._session.end_stroke()
        self._button, held = event.button(), event.modifiers()
        self._pressed_at = self._last = event.position()
        if self._button == Button.RightButton:
            self._doing = "zoom"
        elif self._button != Button.LeftButton or held & Modifier.ControlModifier:
            self._doing = "pan"
        elif held & Modifier.ShiftModifier:
            self._doing = "point"
            self._point_at(event.position())
        elif self._session.view.tool is Tool.LOOK:
            self._doing = "click"
        else:
            self._doing = "tool"
            # The picture must not move from under a hand that is drawing.
            if self._view.camera:
                self._view.camera.is_placed = True
            self._editor.press(self._view.plane, self._view.to_point(event.position()))

    def _release(self, event: QMouseEvent) -> None:
        if event.button() != self._button:
            return
        if self._doing == "click":
            self._point_at(event.position())
        elif self._doing == "tool":
            is_click = (event.position() - self._pressed_at).manhattanLength() <= CLICK_PIXELS
            may_be_doubled = is_click and not self._view.is_large
            self._editor.release(self._view.to_point(event.position()), may_be_doubled)
        self._doing = ""

    def _move(self, event: QMouseEvent) -> None:
        view, position = self._view, event.position()
        moved = (position - self._last) / DOUBLING_PIXELS
        # A dialog can swallow the release, so what is held is read from the event.
        if self._doing and not self._button & event.buttons():
            self._doing = ""
            self._session.end_stroke()
        match self._doing:
            case "pan" if view.camera:
                view.camera.pan(view.room, self._last, position)
                view.update()
            case "zoom":
                self._zoom(2 ** moved.y(), self._pressed_at)
            case "point":
                self._point_at(position)
            case "tool":
                self._editor.move(view.to_point(position))
            case "click" | "level":
                if (position - self._pressed_at).manhattanLength() > CLICK_PIXELS:
                    self._doing = "level"
                if self._doing == "level":
                    self._adjust_levels(moved.x(), moved.y() / 2)
        self._last = position
        self._editor.point_at(view.axis, view.to_point(position))

    def _turn(self, event: QWheelEvent) -> None:
        # Some systems turn the wheel sideways while Shift is held.
        shifted = bool(event.modifiers() & Modifier.ShiftModifier)
        angle = event.angleDelta().y() or event.angleDelta().x() * shifted
        if event.modifiers() & Modifier.ControlModifier:
            self._zoom(0.85 ** (angle / WHEEL_NOTCH), event.position())
            return
        # Touchpads send parts of a notch.
        self._wheel += angle
        notches = int(self._wheel / WHEEL_NOTCH)
        self._wheel -= notches * WHEEL_NOTCH
        if not notches:
            return
        view = self._view
        if shifted or self._session.view.tool is Tool.EDGE:
            self._editor.turn_edge(view.plane, view.to_point(event.position()), notches)
        else:
            self._session.step_plane(view.axis, notches)

    def _zoom(self, shrink: float, around: QPointF) -> None:
        if camera := self._view.camera:
            camera.zoom(self._view.room, shrink, around)
            self._view.update()

    def _point_at(self, position: QPointF) -> None:
        names = self._view.plane.pair(PLACE_FIELDS)
        self._session.go_to(**dict(zip(names, self._view.to_point(position), strict=True)))

    def _adjust_levels(self, widen: float, darken: float) -> None:
        """Both are shares of the present window's width."""
        low, high = self._session.view.levels
        width = (high - low) * 2.0**widen
        centre = (low + high) / 2 + darken * width
        if abs(centre) * 1e-5 < width < 1e30:
            self._session.show(levels=(centre - width / 2, centre + width / 2))
