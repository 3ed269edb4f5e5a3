"""The review's own contours, and the model's provisional ones."""

from PySide6.QtGui import QPainterPath

from uqviewer.imaging.planes import Plane
from uqviewer.imaging.structures import Structure
from uqviewer.review.review import Review
from uqviewer_app.window.editor import Editor
from uqviewer_app.window.layers.layer import Drawing, Layer
from uqviewer_app.window.session import Session
from uqviewer_app.window.views.drawing import DASHED, Outline, cut_path, mask_path, structure_path

CHOSEN_WIDTH, MODEL_WIDTH = 1.9, 1.3


class ContourLayer(Layer):
    depth = 60

    def __init__(self, session: Session, editor: Editor) -> None:
        super().__init__()
        self._session, self._editor = session, editor
        #: By axis and structure: the last outline, and what it was made from.
        self._paths: dict[tuple[int, int], tuple[object, QPainterPath]] = {}
        session.scan_changed.connect(self._paths.clear)

    def state(self, plane: Plane) -> object:
        review, chosen = self._session.review, self._session.view.structure_id
        moves = self._editor.moves if self._session.gesture else None
        return review and (review, dict(review.versions), set(review.hidden), chosen, moves)

    def draw(self, plane: Plane) -> Drawing:
        if not (review := self._session.review):
            return Drawing()
        chosen = self._session.view.structure_id
        shown = [each for each in review.structures.values() if each.id not in review.hidden]
        # Where contours meet, the one being edited shows, and then the model's.
        shown.sort(key=lambda each: (each.id == chosen, each.is_of_model))
        return Drawing(
            outlines=[
                Outline(
                    self._path(review, each, plane),
                    each.colour,
                    CHOSEN_WIDTH if each.id == chosen else MODEL_WIDTH if each.is_of_model else 1,
                )
                for each in shown
            ]
        )

    def _path(self, review: Review, structure: Structure, plane: Plane) -> QPainterPath:
        may_change = structure.is_of_model or structure.id == self._session.view.structure_id
        live = review.on_plane(structure.id, plane) if review.is_editing and may_change else None
        source = plane, (structure.mask, structure.imported) if live is None else live.tobytes()
        known = self._paths.get((plane.axis, structure.id))
        if not known or known[0] != source:
            path = (
                structure_path(structure, review.grid, plane) if live is None else mask_path(live)
            )
            known = self._paths[plane.axis, structure.id] = source, path
        return known[1]


class ProvisionalLayer(Layer):
    depth = 50

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def state(self, plane: Plane) -> object:
        return self._session.provisional

    def draw(self, plane: Plane) -> Drawing:
        session = self._session
        if not session.provisional:
            return Drawing()
        outlines = [
            Outline(cut_path(mask, plane), session.structures[label - 1].colour, 1.4, DASHED, False)
            for label, mask in session.provisional.items()
        ]
        return Drawing(outlines=outlines, caption="Dashed: provisional contours", warns=True)
