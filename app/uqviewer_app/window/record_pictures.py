"""The pictures of the PDF record."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter

from uqviewer.imaging.boxes import whole_box
from uqviewer.imaging.planes import CORONAL, PLANE_NAMES, SAGITTAL, TRANSVERSE, Plane
from uqviewer.review.record import ReviewRecord
from uqviewer_app.window.views import drawing
from uqviewer_app.window.views.camera import Camera
from uqviewer_app.window.views.captions import Align, write, write_directions
from uqviewer_app.window.views.drawing import DOTTED, Outline, cut_path, structure_path

KEY_SLICES = 6
SURROUNDINGS_MM, LEAST_MARGIN_MM = 30, 8
# On paper, a picture has this many dots for each of the page's pixels.
DENSITY = 2.5


def side_planes(record: ReviewRecord) -> list[Plane]:
    """Sagittal and coronal, through the middle of the target."""
    box = record.target.box if record.target else whole_box(record.scan.grid.shape)
    return [Plane(axis, (box[axis].start + box[axis].stop) // 2) for axis in (SAGITTAL, CORONAL)]


def key_planes(record: ReviewRecord) -> list[Plane]:
    return [Plane(TRANSVERSE, index) for index in record.key_slices(KEY_SLICES)]


def picture_of(
    record: ReviewRecord, plane: Plane, levels: tuple[float, float], size: tuple[int, int]
) -> QImage:
    """Every structure, hidden ones too, with the model's own contours dotted."""
    review, grid, room = record.review, record.scan.grid, QRectF(0, 0, *size)
    camera = Camera(grid, plane.axis)
    # Where contours meet, the model's show, and its target above all.
    structures = list(review.structures.values())[::-1]
    if target := record.target:
        camera.frame(target.box, SURROUNDINGS_MM, target.box, LEAST_MARGIN_MM)
    outlines = [
        Outline(cut_path(review.model_mask(each.id), plane), each.colour, 1, DOTTED, halo=False)
        for each in structures
    ] + [Outline(structure_path(each, grid, plane), each.colour, 1.1) for each in structures]
    picture = QImage((room.size() * DENSITY).toSize(), QImage.Format.Format_RGB32)
    picture.setDevicePixelRatio(DENSITY)
    picture.fill(Qt.GlobalColor.black)
    with QPainter(picture) as painter:
        font = painter.font()
        font.setPixelSize(10)
        painter.setFont(font)
        grey = drawing.grey_picture(plane.of(record.scan.voxels), levels)
        drawing.draw_picture(painter, camera.to_device(room), grey)
        drawing.draw_outlines(painter, camera.to_device(room), outlines)
        area, is_slice = room.adjusted(4, 4, -4, -4), plane.axis == TRANSVERSE
        title = f"Slice {plane.index + 1}" if is_slice else PLANE_NAMES[plane.axis].capitalize()
        write(painter, area, Align.AlignLeft | Align.AlignBottom, title)
        write_directions(painter, area, grid, plane.axis)
    picture.setDevicePixelRatio(1)
    return picture
