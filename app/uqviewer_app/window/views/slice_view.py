"""The transverse image with its maps, contours and tools."""

import math
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPainterPath, QPen, QTransform

from uqviewer.imaging.arrays import Array
from uqviewer.imaging.boxes import Box, corner, joined
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.shapes import level_lines
from uqviewer.inference.prediction import Prediction
from uqviewer.review.brush import Point
from uqviewer.review.focus import focused
from uqviewer.review.review import Review
from uqviewer.triage.findings.doubts import CONFIDENCE_LEVELS
from uqviewer.triage.findings.finding import Kind
from uqviewer_app.window.editor import Editor
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Overlay, Tool
from uqviewer_app.window.views import drawing, maps
from uqviewer_app.window.views.captions import MUTED, Align, draw_key, draw_scale, write
from uqviewer_app.window.views.drawing import DASHED, DOTTED, Outline
from uqviewer_app.window.views.plane_view import PlaneView
from uqviewer_app.window.widgets import TEXT, WARNING

HATCH = QBrush(QColor(255, 255, 255, 110), Qt.BrushStyle.BDiagPattern)
BRACKET_PIXELS = 14
# The map fades to this share behind the other contours on offer, which are thin.
BEHIND_CHOICES = 0.4
# Smoothing lets a changed pixel move the outline this many pixels away.
REACH_PIXELS = 8


class SliceView(PlaneView):
    def __init__(self, session: Session, editor: Editor, navigator: FindingNavigator) -> None:
        super().__init__(session, 0)
        self._editor, self._navigator = editor, navigator
        #: The colour indices of the map on show, in the part of the slice that `map_box` covers.
        self.map: Array | None = None
        self.map_box: Box = ()
        self.contours: list[Outline] = []
        self._beneath: list[Outline] = []
        self._edited = QPainterPath()
        self._is_contour_stale = False
        self._opacity = 1.0
        self._focus: tuple[Prediction, Prediction, Box] | None = None
        self._cursor: Point | None = None
        self._others: list[Outline] | None = None
        self._shown: tuple[object, ...] = ()
        for signal in (session.review_changed, session.compared, session.runner.drafted):
            signal.connect(self._redraw_outlines)
        navigator.changed.connect(self.redraw)
        session.display_changed.connect(self._follow)
        session.display_changed.connect(self._show_tool)
        session.scan_changed.connect(self._drop_focus)
        editor.drew.connect(self._drew)

    def focus(self) -> tuple[Prediction, Box] | None:
        """The part of the prediction where there is anything to show."""
        prediction = self.session.prediction
        if prediction and not (self._focus and self._focus[0] is prediction):
            self._focus = prediction, *focused(prediction)
        return self._focus[1:] if prediction and self._focus else None

    def move_cursor(self, point: Point | None) -> None:
        if diameter_mm := self._tool_mm():
            for each in filter(None, (self._cursor, point)):
                self.viewport().update(self._room(each, each, diameter_mm / 2, 0))
        self._cursor = point

    def compose(self, scan: Scan) -> QImage:
        view, review = self.session.view, self.session.review
        picture = drawing.grey_picture(self.plane(scan.voxels), view.levels)
        self.map, self._edited, self._beneath = None, QPainterPath(), []
        if review and not view.overlays_hidden:
            choices = self._choice_outlines(review)
            self._others = self.other_outlines() if self._others is None else self._others
            self._beneath = self._others + choices
            self._opacity = view.opacity * (BEHIND_CHOICES if choices else 1)
            if coloured := self._map(review):
                self.map, colours = coloured
                is_key = view.overlay in (Overlay.FLAGS, Overlay.ERROR)
                opacity = math.sqrt(self._opacity) if is_key else self._opacity
                drawing.tint(picture, self.map, colours, self.map_box, opacity)
        return picture

    def annotate(self, painter: QPainter, to_device: QTransform, area: QRectF) -> None:
        session, view = self.session, self.session.view
        if self._is_contour_stale and session.review:
            self._is_contour_stale, plane = False, self.plane(session.review.labels)
            shown = not view.overlays_hidden
            self.contours = drawing.label_outlines(plane, session.structures) if shown else []
        painter.fillPath(to_device.map(self._edited), HATCH)
        # Where two contours meet, the one being edited shows.
        on_top = self.contours[view.label :] + self.contours[: view.label]
        drawing.draw_outlines(painter, to_device, self._beneath + on_top)
        if not view.overlays_hidden:
            self._mark_finding(painter, to_device)
            self._draw_legend(painter, area)
        self._draw_tools(painter, to_device)
        self._write_captions(painter, area)

    def _redraw_outlines(self) -> None:
        self._others, self._is_contour_stale = None, True
        self.redraw()

    def _follow(self) -> None:
        """A slider or the wheel calls this many times a second, so only what changed is redone."""
        view, profile = self.session.view, self.session.profile
        outlined = view.slice_index, view.overlays_hidden
        shown = outlined, view, profile.pixel_measure, profile.pixel_threshold
        if shown[:1] != self._shown[:1]:
            self._redraw_outlines()
        elif shown != self._shown:
            self.redraw()
        self._shown = shown

    def _map(self, review: Review) -> tuple[Array, Array] | None:
        session, view = self.session, self.session.view
        if view.overlay is Overlay.ERROR and session.comparison:
            boxes = map(review.box, range(1, len(session.structures) + 1))
            self.map_box = box = joined(session.comparison.box, *boxes)
            own, other = (self.plane(x.labels)[box[1:]] for x in (review, session.comparison))
            return maps.error_image(own, other, view.shown_label) if own.size else None
        focus = self.focus()
        if not focus or view.overlay is Overlay.NONE:
            return None
        prediction, self.map_box = focus
        start = corner(self.map_box[1:]).tolist()
        coloured = maps.map_image(prediction, view, session.profile)
        void = maps.superseded(review, prediction, self.map_box, view)
        if void is not None:
            self._edited = drawing.mask_path(void, start)
            if coloured:
                coloured[0][void] = 0
        if view.overlay is Overlay.CONFIDENCE:
            for label, structure in enumerate(session.structures, start=1):
                if view.shown_label in (None, label):
                    probability = prediction.maps.probability(view.slice_index, label)
                    for level, dashes in zip(CONFIDENCE_LEVELS, (DOTTED, ()), strict=True):
                        path = drawing.path_of(level_lines(probability, level), start)
                        # Qt draws a line one pixel wide far faster than any wider one.
                        self._beneath.append(Outline(path, structure.colour, 1, dashes, False))
        return coloured

    def _choice_outlines(self, review: Review) -> list[Outline]:
        navigator, index, found = self._navigator, self.index, []
        if not (navigator.current and index in navigator.current.slices):
            return []
        for number, choice in enumerate(navigator.choices):
            if navigator.previewed == number or (
                navigator.previewed is None and navigator.taken is None
            ):
                path = drawing.mask_path(choice.on_slice(review, index))
                width = 1.2 if navigator.previewed is None else 2.0
                colour, clip = maps.CHOICE_COLOURS[number], drawing.rect_of(choice.box)
                found.append(Outline(path, colour, width, halo=width > 1.5, clip=clip))
        return found

    def _mark_finding(self, painter: QPainter, to_device: QTransform) -> None:
        finding = self._navigator.current
        if not finding or self.index not in finding.slices or finding.kind is Kind.MISSING:
            return
        frame = to_device.mapRect(drawing.rect_of(finding.box)).adjusted(-6, -6, 6, 6)
        brackets = QPainterPath()
        for x, across in ((frame.left(), BRACKET_PIXELS), (frame.right(), -BRACKET_PIXELS)):
            for y, down in ((frame.top(), BRACKET_PIXELS), (frame.bottom(), -BRACKET_PIXELS)):
                brackets.moveTo(x + across, y)
                brackets.lineTo(x, y)
                brackets.lineTo(x, y + down)
        drawing.draw_outlines(painter, QTransform(), [Outline(brackets, WARNING, 2)])

    def _draw_legend(self, painter: QPainter, area: QRectF) -> None:
        session, view = self.session, self.session.view
        if view.overlay is Overlay.ERROR:
            draw_key(painter, area, list(maps.ERROR_STYLES.values()))
        elif not session.prediction:
            return
        elif scale := maps.scale_of(view, session.profile):
            if not view.all_structures and view.overlay is not Overlay.ALEATORIC:
                scale = replace(scale, title=f"{session.structure_name} · {scale.title}")
            draw_scale(painter, area, scale, self._opacity)
        elif view.overlay is Overlay.FLAGS:
            draw_key(painter, area, list(maps.FLAG_STYLES.values()))
        elif view.overlay is Overlay.CONFIDENCE:
            (outer, inner), colour = CONFIDENCE_LEVELS, QColor(TEXT)
            dotted = QPen(colour, 1, Qt.PenStyle.DotLine)
            entries = (f"Outer: {outer:.0%} likely", dotted), (f"Inner: {inner:.0%}", QPen(colour))
            draw_key(painter, area, entries)

    def _draw_tools(self, painter: QPainter, to_device: QTransform) -> None:
        session, view, editor = self.session, self.session.view, self._editor
        colour = session.structures[view.label - 1].colour
        dashes = DASHED if view.tool in (Tool.ERASER, Tool.CUT, Tool.EDGE) else ()
        shapes = []
        if points := editor.lasso:
            path = drawing.path_of([np.array(points)])
            path.closeSubpath()
            shapes.append(Outline(path, colour, 1.2, dashes))
        if self._cursor and session.scan and (diameter_mm := self._tool_mm()):
            down, across = (diameter_mm / 2 / mm for mm in session.scan.grid.spacing_mm[1:])
            ring = QPainterPath()
            ring.addEllipse(QPointF(self._cursor[1], self._cursor[0]), across, down)
            shapes.append(Outline(ring, colour, 1.2, dashes))
        drawing.draw_outlines(painter, to_device, shapes)
        if editor.ruler and editor.ruler[0] == self.index and not view.overlays_hidden:
            self._draw_ruler(painter, *editor.ruler[1:])

    def _draw_ruler(self, painter: QPainter, start: Point, end: Point) -> None:
        line = QLineF(self.to_position(start), self.to_position(end))
        tick = line.normalVector().unitVector()
        across, path = QPointF(tick.dx(), tick.dy()) * 5, QPainterPath(line.p1())
        path.lineTo(line.p2())
        for each in (line.p1(), line.p2()):
            path.moveTo(each - across)
            path.lineTo(each + across)
        drawing.draw_outlines(painter, QTransform(), [Outline(path, TEXT, 1.3)])
        place = QRectF(line.p2() + QPointF(10, 6), line.p2() + QPointF(200, 40))
        write(painter, place, Align.AlignLeft, f"{self._editor.distance_mm(start, end):.1f} mm")

    def _write_captions(self, painter: QPainter, area: QRectF) -> None:
        session, view, scan = self.session, self.session.view, self.session.scan
        if not scan:
            return
        tilt = math.degrees(math.acos(min(1.0, abs(scan.grid.directions[0, 2]))))
        title = f"Transverse, tilted {tilt:.0f}°" if tilt >= 1 else "Transverse"
        write(painter, area, Align.AlignLeft | Align.AlignTop, title, MUTED)
        low, high = view.levels
        levels = "W {}  L {}".format(
            *(_rounded(x, high - low) for x in (high - low, (high + low) / 2))
        )
        write(painter, area, Align.AlignRight | Align.AlignTop, levels, MUTED)
        lines = [(f"Slice {view.slice_index + 1} of {scan.grid.shape[0]}", TEXT)]
        if view.overlays_hidden:
            lines.append(("Contours and maps are hidden (H)", WARNING))
        elif session.runner.draft is not None and not session.prediction:
            lines.append(("Dashed: provisional contours", WARNING))
        else:
            if session.comparison:
                lines.append(("Dashed: the contours compared with", MUTED))
            if not self._edited.isEmpty():
                lines.append(("Hatched: edited; the model's doubt no longer applies", MUTED))
        for text, colour in lines:
            taken = write(painter, area, Align.AlignLeft | Align.AlignBottom, text, colour)
            area = area.adjusted(0, 0, 0, -taken.height() - 3)

    def _tool_mm(self) -> int:
        size = self.session.view.tool_size
        return getattr(self.session.view, size[0]) if size else 0

    def _room(self, start: Point, end: Point, radius_mm: float, pixels: int) -> QRect:
        """The part of the viewport round a line."""
        if not self.session.scan or math.isinf(radius_mm):
            return QRect(self.viewport().rect())
        down, across = (radius_mm / mm + pixels for mm in self.session.scan.grid.spacing_mm[1:])
        rect = QRectF(QPointF(start[1], start[0]), QPointF(end[1], end[0])).normalized()
        rect = self.to_device().mapRect(rect.adjusted(-across, -down, across, down))
        return rect.toAlignedRect().adjusted(-3, -3, 3, 3)

    def _drew(self, start: Point, end: Point, radius_mm: float) -> None:
        self._is_contour_stale |= math.isfinite(radius_mm)
        self.viewport().update(self._room(start, end, radius_mm, REACH_PIXELS))

    def _show_tool(self) -> None:
        looking = self.session.view.tool is Tool.LOOK
        shape = Qt.CursorShape.ArrowCursor if looking else Qt.CursorShape.CrossCursor
        if self.viewport().cursor().shape() != shape:
            self.viewport().setCursor(shape)

    def _drop_focus(self) -> None:
        self._focus = None


def _rounded(signal: float, width: float) -> str:
    return f"{signal:.0f}" if 50 < width < 1e6 else f"{signal:.3g}"
