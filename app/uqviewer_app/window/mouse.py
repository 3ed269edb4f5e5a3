"""What the mouse does on the image."""

from PySide6.QtCore import QEvent, QObject, QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QWheelEvent

from uqviewer_app.window.session import Session
from uqviewer_app.window.slice_view import SliceView
from uqviewer_app.window.state import Tool

Button = Qt.MouseButton
WHEEL_NOTCH = 120
# Drag this many screen pixels to double the zoom or the window's width.
DOUBLING_PIXELS = 200
VISIBLE_COLUMNS = (4, 8192)

MOUSE_HELP = (
    ("Wheel", "Change slice"),
    ("Left drag", "Paint or erase; with no tool, window and level"),
    ("Right drag, Ctrl+wheel", "Zoom"),
    ("Middle drag", "Pan"),
)


class MouseControl(QObject):
    """Takes the viewport's events before pyqtgraph, which would delay and merge small moves."""

    #: The (row, column) under the cursor, or None.
    hovered = Signal(object)

    def __init__(self, view: SliceView, session: Session) -> None:
        super().__init__(view)
        self._view, self._session = view, session
        self._button = Button.NoButton
        self._pressed_at = self._last = QPointF()
        self._wheel = 0
        self.hovered.connect(view.move_cursor)
        view.viewport().setMouseTracking(True)
        view.viewport().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QWheelEvent):
            self._turn(event)
        elif isinstance(event, QMouseEvent):
            if event.type() == QEvent.Type.MouseMove:
                self._move(event)
            elif event.type() == QEvent.Type.MouseButtonRelease:
                self._release(event)
            else:
                self._press(event)
        else:
            if event.type() == QEvent.Type.Leave:
                self.hovered.emit(None)
            return False
        event.accept()
        return True

    def _press(self, event: QMouseEvent) -> None:
        self._session.end_stroke()
        self._button = event.button()
        self._pressed_at = self._last = event.position()
        if self._button == Button.LeftButton and self._session.view.tool is not Tool.LOOK:
            self._session.begin_stroke(self._view.to_point(event.position()))

    def _release(self, event: QMouseEvent) -> None:
        if event.button() == self._button:
            self._session.extend_stroke(self._view.to_point(event.position()))
            self._session.end_stroke()
            self._button = Button.NoButton

    def _move(self, event: QMouseEvent) -> None:
        view, position = self._view, event.position()
        moved = (position - self._last) / DOUBLING_PIXELS
        # A dialog can swallow the release, so what is held is read from the event.
        held = self._button & event.buttons()
        if held == Button.MiddleButton:
            (row, column), (new_row, new_column) = (
                view.to_point(self._last),
                view.to_point(position),
            )
            view.box.translateBy(x=column - new_column, y=row - new_row)
        elif held == Button.RightButton:
            self._zoom(2 ** moved.y(), self._pressed_at)
        elif held == Button.LeftButton and self._session.view.tool is Tool.LOOK:
            view.adjust_levels(moved.x(), moved.y() / 2)
        elif held == Button.LeftButton:
            self._session.extend_stroke(view.to_point(position))
        self._last = position
        self.hovered.emit(view.to_point(position))

    def _turn(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._zoom(0.85 ** (event.angleDelta().y() / WHEEL_NOTCH), event.position())
            return
        # Touchpads send parts of a notch.
        self._wheel += event.angleDelta().y()
        notches = int(self._wheel / WHEEL_NOTCH)
        self._wheel -= notches * WHEEL_NOTCH
        self._session.step_slice(notches)

    def _zoom(self, shrink: float, around: QPointF) -> None:
        box, (fewest, most) = self._view.box, VISIBLE_COLUMNS
        columns = box.viewRect().width()
        shrink = min(max(columns * shrink, fewest), most) / columns
        row, column = self._view.to_point(around)
        box.scaleBy((shrink, shrink), center=QPointF(column, row))
