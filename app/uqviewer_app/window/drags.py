"""What a drag with each tool does, while it lasts and when it is released."""

import math
from dataclasses import dataclass, field

from uqviewer.imaging.grid import Grid
from uqviewer.imaging.planes import Plane, Point
from uqviewer.review import tools
from uqviewer.review.brush import swept_voxels
from uqviewer.review.moving import move_structure, structure_centre
from uqviewer.review.review import Review
from uqviewer_app.window.state import Tool, View

# A press this near to a structure's box moves it. One further out turns it.
GRIP_MM = 5.0


def distance_mm(grid: Grid, plane: Plane, start: Point, end: Point) -> float:
    down_mm, across_mm = plane.spacing_mm(grid)
    return math.hypot((end[0] - start[0]) * down_mm, (end[1] - start[1]) * across_mm)


@dataclass(eq=False)
class Drag:
    """By itself, it only collects its points."""

    review: Review
    #: As it was at the press. Any change of tool or structure ends a drag.
    view: View
    plane: Plane
    points: list[Point] = field(default_factory=list)

    def move(self, point: Point) -> None:
        self.points.append(point)

    def apply(self) -> bool:
        """On release. Returns whether there is a new undo step."""
        return self.review.finish_edit()


class Painting(Drag):
    """The brush, the eraser, and the push brush, which does as the side that it starts on."""

    adds = True

    def move(self, point: Point) -> None:
        review, view = self.review, self.view
        if not self.points:
            self.adds = (
                self._is_inside(point) if view.tool is Tool.PUSH else view.tool is Tool.BRUSH
            )
        last = self.points[-1] if self.points else point
        voxels = swept_voxels(review.grid, self.plane, last, point, view.brush_mm, view.sphere)
        (review.paint if self.adds else review.erase)(voxels, view.structure_id)
        super().move(point)

    def _is_inside(self, point: Point) -> bool:
        pixel = tuple(slice(n, n + 1) for n in (math.floor(each + 0.5) for each in point))
        return bool(self.review.within(self.view.structure_id, self.plane.box(pixel)).any())


class Tracing(Drag):
    """A line, which takes effect only on release: the pen's, or a lasso."""

    def apply(self) -> bool:
        cut = self.view.tool is Tool.CUT
        return tools.lasso(self.review, self.plane, self.points, self.view.structure_id, cut)


class Moving(Drag):
    @property
    def centre(self) -> Point:
        return structure_centre(self.review, self.plane, self.view.structure_id)

    @property
    def turns(self) -> bool:
        sides = self.plane.pair(self.review.mask(self.view.structure_id).box)
        spacing_mm = self.plane.spacing_mm(self.review.grid)
        return not all(
            side.start - GRIP_MM / mm <= at <= side.stop + GRIP_MM / mm
            for side, mm, at in zip(sides, spacing_mm, self.points[0], strict=True)
        )

    @property
    def shift(self) -> Point:
        """In whole pixels, as the structure will move."""
        (down, across), (new_down, new_across) = self.points[0], self.points[-1]
        return (0, 0) if self.turns else (round(new_down - down), round(new_across - across))

    @property
    def degrees(self) -> float:
        """From the plane's first axis towards its second."""
        if not self.turns:
            return 0
        (down_mm, across_mm), centre = self.plane.spacing_mm(self.review.grid), self.centre
        first, last = (
            math.atan2((across - centre[1]) * across_mm, (down - centre[0]) * down_mm)
            for down, across in (self.points[0], self.points[-1])
        )
        return round(2 * ((math.degrees(last - first) + 180) % 360 - 180)) / 2

    def apply(self) -> bool:
        chosen = self.view.structure_id
        return move_structure(self.review, self.plane, chosen, self.shift, self.degrees)


DRAGS: dict[Tool, type[Drag]] = {
    **dict.fromkeys((Tool.BRUSH, Tool.ERASER, Tool.PUSH), Painting),
    **dict.fromkeys((Tool.PEN, Tool.LASSO, Tool.CUT), Tracing),
    Tool.MOVE: Moving,
    Tool.RULER: Drag,
}
