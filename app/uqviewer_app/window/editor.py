"""Turns the pointer's gestures, in any plane, into edits."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QApplication

from uqviewer.errors import UQViewerError
from uqviewer.imaging.planes import Plane, Point
from uqviewer.review.edge import EdgeMove
from uqviewer.review.record import ReviewRecord
from uqviewer.review.review import Review
from uqviewer_app.window.drags import DRAGS, Drag, Painting, distance_mm
from uqviewer_app.window.pen import Pen
from uqviewer_app.window.session import Postponed, Session
from uqviewer_app.window.state import PLACE_FIELDS, Tool

# The wheel has no release, so its edit is finished, and saved, after this pause.
WHEEL_PAUSE_MS = 700
# A hand that turns the wheel also drifts.
WHEEL_DRIFT_MM = 4.0


class Measurement(NamedTuple):
    plane: Plane
    start: Point
    end: Point
    length_mm: float


class Editor(QObject):
    #: An unfinished gesture changed a Plane between two Points, within a radius in millimetres.
    drew = Signal(object, object, object, float)
    began = Signal()
    #: The pointer went from one (axis, Point) to another. Outside the views, that is None.
    pointed = Signal(object, object)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.pen = Pen(session)
        self.ruler: Measurement | None = None
        self.pointer: tuple[int, Point] | None = None
        #: It rises whenever an unfinished gesture has changed a contour.
        self.moves = 0
        self._paused: object = None
        self._pause = QTimer(self, singleShot=True)
        self._pause.timeout.connect(self._end_paused)
        session.scan_changed.connect(self._forget_ruler)

    @property
    def drag(self) -> Drag | None:
        gesture = self._session.gesture
        return gesture if isinstance(gesture, Drag) else None

    def point_at(self, axis: int, point: Point | None) -> None:
        left, self.pointer = self.pointer, point and (axis, point)
        self.pointed.emit(left, self.pointer)

    def press(self, plane: Plane, point: Point) -> None:
        session, tool = self._session, self._session.view.tool
        session.end_stroke()
        if tool is Tool.EDGE:
            session.note("Point at the contour and turn the wheel.")
        elif review := session.review if tool is Tool.RULER else self._ready():
            if tool in (Tool.ERASER, Tool.CUT) and session.provisional:
                session.note("Provisional contours cannot be edited; the final ones follow.")
            session.gesture = DRAGS[tool](review, session.view, plane)
            self.began.emit()
            self.move(point)

    def move(self, point: Point) -> None:
        if not (drag := self.drag):
            return
        last, radius_mm = drag.points[-1] if drag.points else point, math.inf
        drag.move(point)
        if isinstance(drag, Painting):
            self.moves, radius_mm = self.moves + 1, drag.view.brush_mm / 2
        elif drag.view.tool is Tool.PEN:
            radius_mm = 0
        elif drag.view.tool is Tool.RULER:
            length_mm = distance_mm(drag.review.grid, drag.plane, start := drag.points[0], point)
            self.ruler = Measurement(drag.plane, start, point, length_mm) if length_mm else None
        self.drew.emit(drag.plane, last, point, radius_mm)

    def release(self, point: Point, may_be_doubled: bool = False) -> None:
        """A line or a move that ends any other way, as by a change of slice, is dropped."""
        self.move(point)
        session, drag = self._session, self.drag
        if drag:
            session.gesture = Postponed(partial(self._apply, drag))
            if may_be_doubled:
                # A second click would enlarge the view instead, and take this one back.
                self._end_after(QApplication.doubleClickInterval())
            else:
                session.end_stroke()

    def _apply(self, drag: Drag) -> None:
        if drag.view.tool is Tool.PEN:
            self.pen.finish(drag)
        elif drag.view.tool is not Tool.RULER:
            self._session.edit(lambda _: drag.apply())
        self.drew.emit(drag.plane, drag.points[0], drag.points[-1], math.inf)

    def turn_edge(self, plane: Plane, point: Point, notches: int) -> None:
        session, radius_mm = self._session, self._session.view.edge_mm / 2
        move = session.gesture
        if (
            not (session.review and isinstance(move, EdgeMove))
            or move.plane != plane
            or distance_mm(session.review.grid, plane, move.point, point) > WHEEL_DRIFT_MM
        ):
            session.end_stroke()
            if not (review := self._ready()):
                return
            chosen = session.view.structure_id
            try:
                move = EdgeMove(review, session.prediction, plane, point, chosen, radius_mm)
            except UQViewerError as error:
                session.note(str(error))
                return
            session.gesture = move
            self.began.emit()
        move.turn(notches)
        self.moves += 1
        self._end_after(WHEEL_PAUSE_MS)
        self.drew.emit(plane, move.point, move.point, radius_mm)

    def edit_shape(self, edit: Callable[[Review, Plane, int], bool], if_idle: str) -> None:
        """An edit of the chosen structure, in the large view's plane."""
        session, view = self._session, self._session.view
        if self._ready():
            session.edit(lambda review: edit(review, view.plane(), view.structure_id), if_idle)

    def step_history(self, forward: bool) -> None:
        """Undo or redo, and show a plane in which it happened."""
        session, plane = self._session, self._session.view.plane()
        indices: list[int] = []

        def step(record: ReviewRecord) -> None:
            if applied := record.review.redo() if forward else record.review.undo():
                for id, mask in applied.changed.items():
                    indices.extend(mask.indices_along(plane.axis))
                    record.review.hidden.discard(id)

        session.change(step)
        if indices:
            nearest = min(indices, key=lambda index: abs(index - plane.index))
            session.go_to(**{PLACE_FIELDS[plane.axis]: nearest})

    def resize_tool(self, step_mm: int) -> None:
        view = self._session.view
        if view.tool_size:
            name, (smallest, largest) = view.tool_size
            self._session.show(**{name: min(max(view.tool_mm + step_mm, smallest), largest)})

    def _ready(self) -> Review | None:
        """The review, if the chosen structure may be drawn on. Otherwise the user is told why."""
        session, review, chosen = (
            self._session,
            self._session.review,
            self._session.view.structure_id,
        )
        if not review:
            return None
        try:
            review.require_drawable(chosen)
        except UQViewerError as error:
            session.note(str(error))
            return None
        # Nobody should edit a contour that they cannot see.
        session.show(overlays_hidden=False)
        if chosen in review.hidden:
            session.toggle_hidden(chosen)
        review.blocked_by.clear()
        return review

    def _end_after(self, milliseconds: int) -> None:
        self._paused = self._session.gesture
        self._pause.start(milliseconds)

    def _end_paused(self) -> None:
        if self._session.gesture is self._paused:
            self._session.end_stroke()

    def _forget_ruler(self) -> None:
        self.ruler = None
