"""Turns the pointer's gestures on the transverse image into edits."""

import math
from dataclasses import dataclass, field

from PySide6.QtCore import QObject, QTimer, Signal

from uqviewer.errors import UQViewerError
from uqviewer.review import tools
from uqviewer.review.brush import Point, swept_voxels
from uqviewer.review.edge import EdgeMove
from uqviewer.review.record import ReviewRecord
from uqviewer.review.review import Review
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Tool

# The wheel has no release, so its edit is finished, and saved, after this pause.
WHEEL_PAUSE_MS = 700
# A hand that turns the wheel also drifts.
WHEEL_DRIFT_MM = 4.0


@dataclass(eq=False)
class Drag:
    tool: Tool
    points: list[Point] = field(default_factory=list)


class Editor(QObject):
    #: An unfinished gesture changed something between two points, within a radius in millimetres.
    drew = Signal(object, object, float)
    began = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        #: The slice and the two ends of the last measurement.
        self.ruler: tuple[int, Point, Point] | None = None
        self._pause = QTimer(self, singleShot=True, interval=WHEEL_PAUSE_MS)
        self._pause.timeout.connect(self._end_wheel)
        session.scan_changed.connect(self._forget_ruler)

    @property
    def lasso(self) -> list[Point]:
        drag = self._drag()
        return drag.points if drag and drag.tool in (Tool.LASSO, Tool.CUT) else []

    def distance_mm(self, start: Point, end: Point) -> float:
        scan = self._session.scan
        _, row_mm, column_mm = scan.grid.spacing_mm if scan else (1, 1, 1)
        return math.hypot((end[0] - start[0]) * row_mm, (end[1] - start[1]) * column_mm)

    def press(self, point: Point) -> None:
        session, tool = self._session, self._session.view.tool
        session.end_stroke()
        if tool is Tool.EDGE:
            session.noted.emit("Point at the contour and turn the wheel.")
        elif tool is Tool.RULER or self._ready():
            if tool in (Tool.ERASER, Tool.CUT) and session.runner.draft is not None:
                session.noted.emit("Provisional contours cannot be edited; the final ones follow.")
            session.gesture = Drag(tool, [point])
            self.move(point)
            self.began.emit()

    def move(self, point: Point) -> None:
        drag, review, view = self._drag(), self._session.review, self._session.view
        if not (drag and review):
            return
        last = drag.points[-1]
        drag.points.append(point)
        if drag.tool in (Tool.BRUSH, Tool.ERASER):
            voxels = swept_voxels(review.grid, view.slice_index, last, point, view.brush_mm)
            (review.erase if drag.tool is Tool.ERASER else review.paint)(voxels, view.label)
            self.drew.emit(last, point, view.brush_mm / 2)
            return
        if drag.tool is Tool.RULER:
            start = drag.points[0]
            self.ruler = (view.slice_index, start, point) if start != point else None
        self.drew.emit(last, point, math.inf)

    def release(self, point: Point) -> None:
        """A lasso that ends any other way, as by a change of slice, is dropped."""
        self.move(point)
        drag, points, view = self._drag(), self.lasso, self._session.view
        if drag and points:
            # `change` would first end the gesture, and save for nothing.
            self._session.gesture, cut = None, drag.tool is Tool.CUT
            self._session.change(
                lambda record: tools.lasso(record.review, view.slice_index, points, view.label, cut)
            )
        elif drag:
            self._session.end_stroke()

    def turn_edge(self, point: Point, notches: int) -> None:
        session, view = self._session, self._session.view
        move = session.gesture
        if not isinstance(move, EdgeMove) or self.distance_mm(move.point, point) > WHEEL_DRIFT_MM:
            session.end_stroke()
            if not (review := self._ready()):
                return
            if not session.prediction:
                session.noted.emit("Moving an edge needs the model's probabilities; run it first.")
                return
            try:
                session.gesture = move = EdgeMove(
                    review,
                    session.prediction,
                    view.slice_index,
                    point,
                    view.label,
                    view.edge_mm / 2,
                )
            except UQViewerError as error:
                session.noted.emit(str(error))
                return
            self.began.emit()
        move.turn(notches)
        self._pause.start()
        self.drew.emit(move.point, move.point, view.edge_mm / 2)

    def step_history(self, forward: bool) -> None:
        """Undo or redo, and show a slice on which it happened."""
        slices: set[int] = set()

        def step(record: ReviewRecord) -> None:
            if edit := record.review.redo() if forward else record.review.undo():
                slices.update(edit.changed_slices)

        session = self._session
        session.change(step)
        here = session.view.slice_index
        session.go_to_slice(min(slices, key=lambda index: abs(index - here), default=None))

    def toggle_lock(self, label: int) -> None:
        self._session.change(
            lambda record: record.review.locked.symmetric_difference_update({label})
        )

    def resize_tool(self, step_mm: int) -> None:
        view = self._session.view
        if view.tool_size:
            name, (smallest, largest) = view.tool_size
            self._session.show(**{name: min(max(getattr(view, name) + step_mm, smallest), largest)})

    def _ready(self) -> Review | None:
        session, review = self._session, self._session.review
        if review and session.view.label in review.locked:
            session.noted.emit(f"{session.structure_name} is locked; unlock it to edit it.")
            return None
        # Nobody should edit a contour that they cannot see.
        session.show(overlays_hidden=False)
        return review

    def _drag(self) -> Drag | None:
        gesture = self._session.gesture
        return gesture if isinstance(gesture, Drag) else None

    def _end_wheel(self) -> None:
        if isinstance(self._session.gesture, EdgeMove):
            self._session.end_stroke()

    def _forget_ruler(self) -> None:
        self.ruler = None
