"""Isodose lines or a colour wash, in any plane."""

from collections.abc import Callable
from functools import cache
from typing import Any

import contourpy
import numpy as np
import pyqtgraph as pg
from PySide6.QtGui import QColor, QPen

from uqviewer.dose.made_up import is_made_up
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.boxes import box_grid, carried_box, is_empty, shared_box, whole_box
from uqviewer.imaging.dose import NOT_RECALCULATED, Dose
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.planes import Plane
from uqviewer_app.window.dose.open_dose import Display, OpenDose
from uqviewer_app.window.layers.layer import ColourBar, Drawing, Key, Layer
from uqviewer_app.window.views.drawing import Outline, Tint, path_of

WASH_OPACITY = 0.3
# Below this share of the highest dose, the wash fades out.
FADE_SHARE = 0.25


@cache
def dose_colours() -> Array:
    """From blue to red, as planning systems show dose, in 256 RGBA rows."""
    turbo = pg.colormap.get("turbo")
    colours = np.array(turbo.getLookupTable(0.08, 0.95, nPts=256, alpha=True))
    colours[:, 3] = 255 * (np.linspace(0, 1, 256) / FADE_SHARE).clip(max=1) ** 2
    return colours


class DoseLayer(Layer):
    # Beneath the uncertainty maps.
    depth = 15

    def __init__(self, doses: OpenDose) -> None:
        super().__init__()
        self._doses = doses
        self._image: tuple[Dose, Any] | None = None
        doses.changed.connect(self._follow)

    def state(self, plane: Plane) -> object:
        review, display = self._doses.review, self._doses.display
        return (review.dose, display) if review and display is not Display.OFF else None

    def draw(self, plane: Plane) -> Drawing:
        if not (self.state(plane) and (review := self._doses.review)):
            return Drawing()
        dose, (values, corner) = review.dose, self._cut(review.dose, review.record.scan.grid, plane)
        drawn = Drawing(caption=_caption(dose), warns=True)
        if self._doses.display is Display.WASH:
            indices = (np.nan_to_num(values) * (255 / dose.highest) + 0.5).astype(np.uint8)
            drawn.tints = [Tint(indices, dose_colours(), corner, WASH_OPACITY)]
            drawn.legend = ColourBar(f"Dose, {dose.unit}", dose_colours(), dose.highest, decimals=1)
            return drawn
        entries, lines = [], _isodose_lines(values)
        levels = review.report.isodose_levels
        # Coloured by rank, because goals often lie too close together to be told apart by dose.
        for level, shade in zip(levels, np.linspace(240, 25, len(levels)), strict=True):
            colour = QColor(*dose_colours()[round(shade), :3].tolist())
            drawn.outlines.append(
                Outline(path_of(lines(level), corner), colour.name(), 1, halo=False)
            )
            entries.append((f"{level:g} {dose.unit}", QPen(colour, 2)))
        drawn.legend = Key(entries)
        return drawn

    def describe(self, voxel: tuple[int, int, int]) -> str:
        if not (review := self._doses.review):
            return ""
        (value,) = review.dose.at(review.record.scan.grid.to_patient_mm([voxel]))
        return (
            "Outside the dose grid" if np.isnan(value) else f"Dose {value:.2f} {review.dose.unit}"
        )

    def _follow(self) -> None:
        if not self._doses.review:
            self._image = None
        self.changed.emit()

    def _cut(self, dose: Dose, grid: Grid, plane: Plane) -> tuple[Array, list[int]]:
        """The part of a plane that the dose covers, and where that starts."""
        import SimpleITK

        from uqviewer.imaging.reslicing import itk_image, reslice_image

        to_scan = np.linalg.solve(grid.affine, dose.grid.affine)
        covered = carried_box(whole_box(dose.grid.shape), to_scan, grid.shape)
        if is_empty(box := shared_box(covered, plane.whole_box(grid.shape))):
            return np.zeros((1, 1)), [0, 0]
        if not self._image or self._image[0] is not dose:
            self._image = dose, itk_image(dose.values, dose.grid)
        cut = reslice_image(self._image[1], box_grid(grid, box), outside=np.nan)
        return plane.flat(SimpleITK.GetArrayFromImage(cut)), [
            side.start for side in plane.pair(box)
        ]


def _isodose_lines(values: Array) -> Callable[[float], list[Array]]:
    """They stay open where the scan or the dose grid ends, since the dose does not fall there."""
    if min(values.shape) < 2:
        return lambda level: []
    generator = contourpy.contour_generator(z=np.ma.masked_invalid(values), line_type="Separate")
    return lambda level: [np.asarray(line)[:, ::-1] for line in generator.lines(level)]


def _caption(dose: Dose) -> str:
    warnings = {
        "Made-up dose": is_made_up(dose),
        "Reference dose on today's anatomy, not recalculated": NOT_RECALCULATED in dose.remarks,
        "Not the whole plan's dose": not dose.whole_plan,
    }
    return ". ".join(text for text, applies in warnings.items() if applies)
