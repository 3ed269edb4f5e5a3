"""One stroke corrects the organ: the user's marks, and the contour that follows them in 3D."""

import numpy as np

from uqviewer.imaging.boxes import grown
from uqviewer.imaging.masks import BoxedMask, union
from uqviewer.imaging.planes import TRANSVERSE, Plane
from uqviewer.inference.prediction import Prediction
from uqviewer.refinement.marks import Marks
from uqviewer.refinement.refine import MARGIN_MM, refined_mask
from uqviewer.refinement.task import RefinementTask
from uqviewer.review.brush import swept_voxels
from uqviewer.review.draft import AppliedEdit
from uqviewer.review.edits import Action
from uqviewer.review.review import Review
from uqviewer.review.tools import redraw

# A click fixes the contour within a sphere this wide, so that later strokes leave it there.
CLICK_DIAMETER_MM = 4.0


class Refinement:
    """Apply it at once. `marks` include the user's earlier edits, so that those hold."""

    def __init__(self, review: Review, id: int, drawn: Marks) -> None:
        review.finish_edit()
        review.require_drawable(id)
        self._review, self.drawn, self.id = review, drawn, id
        self.mask, grid = review.mask(id), review.grid
        reach = MARGIN_MM / np.array(grid.spacing_mm)
        box = grown(drawn.box_with(self.mask, grid.shape), reach, grid.shape)
        earlier = BoxedMask.of(review.decided(id, box, aimed_only=True), box) - self._clicked()
        self.marks = drawn.over(Marks(earlier & self.mask, earlier - self.mask))
        self._applied: AppliedEdit | None = None

    def apply_in_plane(self) -> bool:
        """Only what was drawn. Returns whether there is a new undo step."""
        return self._apply(self.drawn.kept_in(self.mask), Action.PEN)

    def apply_interpolated(self) -> bool:
        refined = refined_mask(self.mask, self._review.grid, self.marks, self.drawn)
        return self._apply(refined, Action.REFINE)

    def task(self, prediction: Prediction | None) -> RefinementTask | None:
        """For the network, whose answer goes to `improve`. None where it cannot help."""
        if not (prediction and self.mask and self._review.has_label(self.id)):
            return None
        probability, grid = (
            prediction.maps.working_probabilities[self.id],
            prediction.maps.working_grid,
        )
        return RefinementTask(self.mask, self.marks, self.drawn, probability, grid)

    @property
    def is_latest(self) -> bool:
        """Whether nothing has been done to the review since this was applied."""
        review = self._review
        is_last = bool(review.done) and review.done[-1] is self._applied
        return is_last and not (review.is_editing or review.can_redo or self.id in review.protected)

    def improve(self, refined: BoxedMask) -> bool:
        """Put a network's contour in the place of the first, unless the user has moved on."""
        if not self.is_latest:
            return False
        self._review.undo()
        if not self._apply(self.marks.kept_in(refined), Action.REFINE):
            self._review.redo()
        return True

    def _apply(self, refined: BoxedMask, action: Action) -> bool:
        review, drawn = self._review, self.drawn
        fixed = union([drawn.inside, drawn.outside, self._clicked()])
        review.begin_edit(action)
        for where, inferred in (((refined ^ self.mask) - fixed, True), (fixed, False)):
            box = where.box
            redraw(review, self.id, box, refined.within(box), where.voxels, inferred)
        if done := review.finish_edit():
            self._applied = review.done[-1]
        return done

    def _clicked(self) -> BoxedMask:
        grid = self._review.grid
        spheres = (
            swept_voxels(grid, Plane(TRANSVERSE, round(z)), (y, x), (y, x), CLICK_DIAMETER_MM, True)
            for z, y, x in self.drawn.edge
        )
        return union(BoxedMask.of_voxels(voxels, grid.shape) for voxels in spheres)
