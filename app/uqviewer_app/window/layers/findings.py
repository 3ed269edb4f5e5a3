"""The findings of the slice on show, and the one other contour that is being considered."""

from functools import partial

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPainterPath, QTransform

from uqviewer.imaging.planes import TRANSVERSE, Plane
from uqviewer.review.finding_queue import Status
from uqviewer.triage.findings.finding import Finding, Kind
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.layers.layer import Drawing, Layer
from uqviewer_app.window.session import Session
from uqviewer_app.window.views.drawing import DASHED, Outline, draw_outlines, mask_path, rect_of
from uqviewer_app.window.widgets import WARNING

CHOICE_COLOUR = "#ff8fe0"
BRACKET_PIXELS = 12


class FindingLayer(Layer):
    # Beneath the review's contours, so that it never hides the edge being judged.
    depth = 55

    def __init__(self, session: Session, navigator: FindingNavigator) -> None:
        super().__init__()
        self._session, self._navigator = session, navigator
        navigator.moved.connect(self.changed)

    def state(self, plane: Plane) -> object:
        navigator = self._navigator
        if plane.axis != TRANSVERSE:
            return None
        choice = None if navigator.previewed is None else navigator.choices[navigator.previewed]
        return navigator.current, self._waiting(), choice

    def draw(self, plane: Plane) -> Drawing:
        navigator, review, drawn = self._navigator, self._session.review, Drawing()
        if plane.axis != TRANSVERSE or not review:
            return drawn
        # A flagged slice has no place of its own to mark.
        flagged = [each for each in self._waiting() if each.kind is Kind.FLAGGED]
        for finding in (each for each in self._waiting() if each not in flagged):
            width = 2.2 if finding is navigator.current else 1
            drawn.marks.append(partial(_paint_brackets, rect_of(finding.box, TRANSVERSE), width))
        if names := ", ".join(review.structures[each.label].name for each in flagged):
            drawn.caption, drawn.warns = f"Unsure of the whole slice: {names}", True
        if navigator.previewed is not None:
            choice = navigator.choices[navigator.previewed]
            path = mask_path(choice.on_slice(review, plane.index))
            drawn.outlines.append(Outline(path, CHOICE_COLOUR, 1.6, DASHED))
            drawn.caption = f"Dashed: {choice.title.lower()}. Enter takes it."
        return drawn

    def _waiting(self) -> list[Finding]:
        return [f for f, status in self._navigator.here if status in (Status.OPEN, Status.SEEN)]


def _paint_brackets(rect: QRectF, width: float, painter: QPainter, to_device: QTransform) -> None:
    frame = to_device.mapRect(rect).adjusted(-6, -6, 6, 6)
    arm = min(BRACKET_PIXELS, frame.width() / 3, frame.height() / 3)
    brackets = QPainterPath()
    for x, across in ((frame.left(), arm), (frame.right(), -arm)):
        for y, down in ((frame.top(), arm), (frame.bottom(), -arm)):
            brackets.moveTo(x + across, y)
            brackets.lineTo(x, y)
            brackets.lineTo(x, y + down)
    draw_outlines(painter, QTransform(), [Outline(brackets, WARNING, width)])
