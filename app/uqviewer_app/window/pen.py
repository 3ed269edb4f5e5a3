"""The pen: one line, or one click, corrects the organ in three dimensions."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication

from uqviewer.imaging.counting import numbered_slices
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.planes import TRANSVERSE
from uqviewer.review.review import Review
from uqviewer_app.window.drags import Drag
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import PLACE_FIELDS, Run

if TYPE_CHECKING:
    from uqviewer.review.refining import Refinement

IDLE = "That changed nothing. Draw along the true edge, from the contour back to the contour."


class Pen(QObject):
    #: `before` changed.
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        #: The last stroke's structure and its earlier mask, until another edit follows.
        self.before: tuple[int, BoxedMask] | None = None
        self._edit: object = None
        self._asked: tuple[Drag, Refinement] | None = None
        session.review_changed.connect(self._forget_if_outdated)
        session.runner.refined.connect(self._improve)

    def finish(self, drag: Drag) -> None:
        # Its solver would slow the start.
        from uqviewer.review.pen import pen_marks
        from uqviewer.review.refining import Refinement

        session, chosen, self._asked = self._session, drag.view.structure_id, None
        before = drag.review.mask(chosen)

        def refine(review: Review) -> bool:
            marks = pen_marks(review, drag.plane, drag.points, chosen)
            refinement = Refinement(review, chosen, marks)
            if not (drag.view.pen_spreads or marks.edge):
                return refinement.apply_in_plane()
            if done := refinement.apply_interpolated():
                self._ask_the_network(drag, refinement)
            return done

        if session.edit(refine, IDLE):
            self._show_change(drag, before)

    def _ask_the_network(self, drag: Drag, refinement: "Refinement") -> None:
        """If it fails or answers too late, the interpolation stands."""
        session = self._session
        task = session.run is not Run.RUNNING and refinement.task(session.prediction)
        if task and session.scan:
            self._asked = drag, refinement
            session.runner.worker.refine(session.scan, task)

    def _improve(self, mask: BoxedMask) -> None:
        session, asked, self._asked = self._session, self._asked, None
        # The contour must not change under a stroke, or under a summary that is being signed.
        if not asked or session.gesture or QApplication.activeModalWidget():
            return
        drag, refinement = asked
        is_current = drag.review is session.review and refinement.is_latest
        if is_current and session.edit(lambda _: refinement.improve(mask)):
            self._show_change(drag, refinement.mask, may_move=False)

    def _show_change(self, drag: Drag, before: BoxedMask, may_move: bool = True) -> None:
        """In words, and in the other two views, which move only if they would miss it."""
        session, review, chosen = self._session, drag.review, drag.view.structure_id
        self.before, self._edit = (chosen, before), review.done[-1]
        changed = before ^ review.mask(chosen)
        for axis, side in enumerate(changed.box if changed and may_move else ()):
            if axis != drag.plane.axis and not side.start <= session.view.place[axis] < side.stop:
                session.go_to(**{PLACE_FIELDS[axis]: (side.start + side.stop) // 2})
        self.changed.emit()
        if changed and not session.was_blocked:
            gain_ml = (review.mask(chosen).count - before.count) * review.grid.voxel_ml
            slices = numbered_slices(changed.indices_along(TRANSVERSE))
            gain = f"{gain_ml:+.1f} ml" if abs(gain_ml) >= 0.05 else "changed by under 0.1 ml"
            session.note(f"{review.structures[chosen].name} {gain}, on {slices}.")

    def _forget_if_outdated(self) -> None:
        review = self._session.review
        if self.before and not (review and review.done and review.done[-1] is self._edit):
            self.before = self._edit = None
            self.changed.emit()
