"""The dose in an RTSTRUCT's own polygons, with no image to draw them on.

Each plane stands for a slab that reaches halfway to its neighbours, and half a slice past either
end, as in planning systems. An outline of the whole dose grid's length stops at its end planes.
"""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from uqviewer.dose.histogram import Bins
from uqviewer.dose.scatter import scatter
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.placing import ROUNDING_MM, THICKEST_PLANE_MM, levels, usual_gap_mm
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.dose import Dose
from uqviewer.imaging.grid import CORNERS
from uqviewer.imaging.polygons import filled

# A structure gets this many samples, or one in every few cubic millimetres if that is more.
LEAST_SAMPLES, LARGEST_CELL_MM3 = 100_000, 4.0
# Of the lattice over a structure's boxes, which bounds time and memory.
MOST_CELLS = 20_000_000
# A lattice at this angle lines up neither with straight edges nor with the dose grid.
LATTICE_RADIANS = math.atan((math.sqrt(5) - 1) / 2)
# An end contour with less than this share of its neighbour's area marks where the shape closes.
TIP_SHARE = 0.02


def polygon_histogram(polygons: Sequence[Array], neighbours: Sequence[Array], dose: Dose) -> Array:
    """The millilitres in each of the dose's bins, for (point, 3) polygons in LPS millimetres.

    `neighbours` are all polygons of the file, which give the thickness of a thin structure.
    """
    bins = Bins.of(dose)
    histogram = bins.empty()
    areas = np.array([_area_vector(polygon) for polygon in polygons]).reshape(-1, 3)
    if not areas.any():
        return histogram
    axes = _axes(areas)
    turned = [polygon @ axes.T for polygon in polygons]
    if max(np.ptp(polygon[:, 0]) for polygon in turned) > 4 * ROUNDING_MM:
        raise UQViewerError("Its contours do not lie in parallel planes; give their scan too.")
    own_mm = np.array([polygon[:, 0].mean() for polygon in turned])
    heights_mm = _heights_mm([polygon[:, 0] for polygon in turned])
    plane_of = np.abs(own_mm[:, None] - heights_mm).argmin(axis=1)
    planes = [[p[:, 1:] for p in compress(turned, plane_of == n)] for n in range(len(heights_mm))]
    # Holes count too, as these areas only set the number of samples and find the tips.
    areas_mm2 = np.bincount(plane_of, np.abs(areas @ axes[0]), len(planes))
    below_mm, above_mm = _reaches_mm(heights_mm, _slice_mm(heights_mm, neighbours, axes[0]))
    _close_tip(below_mm, above_mm, areas_mm2)
    _close_tip(above_mm[::-1], below_mm[::-1], areas_mm2[::-1])
    if np.allclose(heights_mm[[0, -1]], _ends_mm(dose, axes[0]), rtol=0, atol=ROUNDING_MM):
        # The scan cut it off, as it does a body, so it has no ends to close.
        below_mm[0] = above_mm[-1] = 0

    thicknesses_mm = below_mm + above_mm
    boxes_mm2 = [np.ptp(np.concatenate(plane), axis=0).prod() for plane in planes]
    cell_mm3 = max(
        min(thicknesses_mm @ areas_mm2 / LEAST_SAMPLES, LARGEST_CELL_MM3),
        thicknesses_mm @ boxes_mm2 / MOST_CELLS,
    )
    to_dose = np.linalg.inv(dose.grid.affine)[:3]
    for index in np.flatnonzero(thicknesses_mm):
        points = _samples(planes[index], math.sqrt(cell_mm3 / thicknesses_mm[index]), int(index))
        points[0] = heights_mm[index] - below_mm[index] + points[0] * thicknesses_mm[index]
        doses = dose.at_indices(to_dose[:, :3] @ axes.T @ points + to_dose[:, 3:])
        histogram += bins.counts(bins.numbers(doses))
    return np.asarray(histogram * cell_mm3 / 1000)


def _ends_mm(dose: Dose, normal: Array) -> tuple[float, float]:
    """The heights of the lowest and the highest point at which the dose is known."""
    heights_mm = dose.grid.to_patient_mm(CORNERS * np.subtract(dose.grid.shape, 1)) @ normal
    return heights_mm.min(), heights_mm.max()


def _area_vector(polygon: Array) -> Array:
    arms = polygon - polygon[0]
    products = arms[:-1].T @ arms[1:]
    return np.asarray((products - products.T)[[1, 2, 0], [2, 0, 1]] / 2)


def _axes(areas: Array) -> Array:
    """As rows: the planes' normal, and the two directions of the lattice."""
    largest = areas[np.square(areas).sum(axis=1).argmax()]
    normal = np.sign(areas @ largest) @ areas
    normal /= np.linalg.norm(normal)
    across = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    across /= np.linalg.norm(across)
    first = across * math.cos(LATTICE_RADIANS) + np.cross(normal, across) * math.sin(
        LATTICE_RADIANS
    )
    return np.array([normal, first, np.cross(normal, first)])


def _heights_mm(polygons_mm: Sequence[Array]) -> Array:
    """Those of the planes, from the height of each vertex of each polygon.

    Rounding must not part a hole from its outline, and shows in how uneven one polygon is.
    """
    heights_mm = levels([each.mean() for each in polygons_mm])
    rounding_mm = max(np.ptp(each) for each in polygons_mm)
    return np.asarray(heights_mm[np.diff(heights_mm, prepend=-np.inf) > rounding_mm])


def _slice_mm(heights_mm: Array, neighbours: Sequence[Array], normal: Array) -> float:
    thickness_mm = usual_gap_mm(heights_mm) if len(heights_mm) > 2 else None
    if not thickness_mm:
        along = (polygon @ normal for polygon in neighbours)
        flat_mm = [each for each in along if np.ptp(each) <= 4 * ROUNDING_MM]
        thickness_mm = usual_gap_mm(_heights_mm(flat_mm))
    if not thickness_mm:
        raise UQViewerError("Its contours do not show how thick a slice is; give their scan too.")
    return thickness_mm


def _reaches_mm(heights_mm: Array, slice_mm: float) -> tuple[Array, Array]:
    """How far each slab reaches below its plane, and above.

    A gap much wider than those beside it parts two pieces. A run of wide gaps is thicker slices.
    """
    gaps_mm = np.diff(heights_mm, prepend=-np.inf, append=np.inf)
    possible_mm = np.where(gaps_mm <= THICKEST_PLANE_MM, gaps_mm, 0)
    beside_mm = np.maximum(np.roll(possible_mm, 1), np.roll(possible_mm, -1)).clip(min=slice_mm)
    joined = gaps_mm < 1.5 * beside_mm
    below_mm, above_mm, joined_below, joined_above = (
        gaps_mm[:-1],
        gaps_mm[1:],
        joined[:-1],
        joined[1:],
    )
    own_mm = np.where(joined_below, below_mm, np.where(joined_above, above_mm, slice_mm))
    return own_mm / 2, np.where(joined_above, above_mm, own_mm) / 2


def _close_tip(outward_mm: Array, inward_mm: Array, areas_mm2: Array) -> None:
    """Where the first contour is a mere point or line, let the second slab fill the true volume.

    Towards a tip the area falls as a power of the distance: 2 for a cone, 1 for a ball, and a half
    for the side of a cylinder. Half a slice is right only for the ball.
    """
    if len(areas_mm2) < 3 or not areas_mm2[0] < TIP_SHARE * areas_mm2[1] < TIP_SHARE * areas_mm2[2]:
        return
    gap_mm = inward_mm[0] + outward_mm[1]
    further = 1 + (inward_mm[1] + outward_mm[2]) / gap_mm
    power = math.log(areas_mm2[2] / areas_mm2[1], further)
    # With no real growth after it, the small contour is a stub on a flat end, and not a tip.
    if 0.3 <= power <= 2.5:
        outward_mm[1] = gap_mm / (1 + power)
        inward_mm[0] = gap_mm - outward_mm[1]


def _samples(polygons: list[Array], pitch_mm: float, turn: int) -> Array:
    """(3, point): a share of the slab's thickness, and the place in the plane in millimetres."""
    vertices = np.concatenate(polygons)
    corner_mm = vertices.min(axis=0) - pitch_mm * scatter(np.zeros((3, 1)), turn + 1)[1:, 0]
    shape = tuple(((vertices.max(axis=0) - corner_mm) / pitch_mm).astype(int) + 1)
    inside = filled([(polygon - corner_mm) / pitch_mm for polygon in polygons], shape)
    cells = np.array(np.nonzero(inside[None]), float)
    return np.vstack([scatter(cells, turn)[0], cells[1:] * pitch_mm + corner_mm[:, None]])
