"""Moving a stretch of contour along the model's probability."""

import numpy as np
from scipy import ndimage

from uqviewer.errors import UQViewerError
from uqviewer.imaging.agreement import surface
from uqviewer.imaging.boxes import box_round, corner, is_empty
from uqviewer.imaging.planes import Plane, Point
from uqviewer.imaging.shapes import highest, signed_distance_mm
from uqviewer.inference.prediction import Prediction
from uqviewer.review.edits import Action
from uqviewer.review.focus import probability_within
from uqviewer.review.review import Review
from uqviewer.review.tools import redraw

# One notch moves as much area as a shift of the whole stretch by this much would.
NOTCH_MM = 0.4
# Where the probability is flat, distance from the contour decides instead.
LOGITS_PER_MM = 0.25
SATURATED = 1e-6
# With no contour nearby, one grows from the likeliest pixel, if that is at least this likely.
SEED_PROBABILITY = 0.01


class EdgeMove:
    """One gesture, and one undo step. Going out takes the likeliest pixels first; going in gives
    up the least likely. The move fades to nothing at `radius_mm` from the point.
    """

    def __init__(
        self,
        review: Review,
        prediction: Prediction | None,
        plane: Plane,
        point: Point,
        id: int,
        radius_mm: float,
    ) -> None:
        review.finish_edit()
        review.require_drawable(id)
        self._review, self._id, self.point, self.notches = review, id, point, 0
        self.plane, spacing_mm = plane, np.array(plane.spacing_mm(review.grid))
        reach = radius_mm / spacing_mm + 1
        in_plane = box_round(
            np.array([point - reach, point + reach]), plane.pair(review.grid.shape)
        )
        self._box = plane.box(in_plane)
        nothing = UQViewerError("There is no edge of this structure here; point at its contour.")
        if is_empty(in_plane):
            raise nothing
        self._start = start = plane.flat(review.within(id, self._box))
        pixels = np.moveaxis(np.indices(start.shape), 0, -1) + corner(in_plane)
        away = np.linalg.norm((pixels - point) * spacing_mm, axis=-1) / radius_mm
        self._pull = np.cos(np.pi / 2 * away.clip(max=1)) ** 2 * (away < 1)
        # A structure that the model does not draw has no probability, so distance alone decides.
        probability = np.zeros(start.shape)
        if prediction and review.has_label(id):
            probability += plane.flat(probability_within(prediction.maps, self._box, id))
        probability = probability.clip(SATURATED, 1 - SATURATED)
        self._height = np.log(probability / (1 - probability))

        self._rim = surface(start[None], in_plane=True)[0] & (self._pull > 0)
        if self._rim.any():
            self._height -= LOGITS_PER_MM * signed_distance_mm(start, spacing_mm.tolist())
        elif (
            not start[self._pull > 0].any() and (probability * self._pull).max() >= SEED_PROBABILITY
        ):
            self._rim = highest(probability * self._pull, 1)
        else:
            raise nothing
        # Heights count from the nearest point of the contour, wherever an edit has left it.
        nearest = ndimage.distance_transform_edt(
            ~self._rim, spacing_mm, return_distances=False, return_indices=True
        )
        level = ndimage.gaussian_filter(self._height[tuple(nearest)], radius_mm / 3 / spacing_mm)
        self._height -= level
        self._pixels_per_notch = max(1.0, NOTCH_MM * radius_mm / float(spacing_mm.prod()))

    def turn(self, notches: int) -> None:
        """Positive is outwards. Turning back restores the contour exactly."""
        self.notches += notches
        outwards = self.notches > 0
        free = (self._pull > 0) & (self._start != outwards)
        climb = -self._height if outwards else self._height
        cost = (climb - climb[free].min(initial=0) + 0.1) / np.maximum(self._pull, 1e-9)
        count = round(abs(self.notches) * self._pixels_per_notch)
        moved = highest(np.where(free, -cost, -np.inf), count) & free
        # Only what joins the old contour counts, so the move makes no island and no hole.
        parts, _ = ndimage.label(moved)
        moved &= np.isin(parts, parts[ndimage.binary_dilation(self._rim) & moved])
        self._review.abandon_edit()
        self._review.begin_edit(Action.EDGE)
        mask, where = self.plane.thick(self._start ^ moved), self.plane.thick(moved)
        redraw(self._review, self._id, self._box, mask, where)
