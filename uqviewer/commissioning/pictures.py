"""A slice with the model's contour and the reference drawn on it."""

import base64
import io

import numpy as np
from PIL import Image, ImageDraw

from uqviewer.commissioning.summaries import SlicePicture
from uqviewer.imaging.arrays import Mask
from uqviewer.imaging.boxes import bounding_box
from uqviewer.imaging.polygons import outlines
from uqviewer.imaging.scan import Scan

MODEL_COLOUR, REFERENCE_COLOUR = "#ff8c1a", "#35d6ff"
LEGEND = "The model's contour is orange, and the reference is blue."
MARGIN_MM = 20.0
REPORT_PIXELS = 320


def slice_picture(scan: Scan, index: int, drawn: Mask, reference: Mask, pixels: int) -> Image.Image:
    """A square round the structure. It is the same square on every slice."""
    box = bounding_box(drawn | reference)[1:]
    if box[0].stop == 0:
        box = tuple(slice(0, size) for size in drawn.shape[1:])
    pixel_mm = np.array(scan.grid.spacing_mm[1:])
    low, high = np.array([(side.start, side.stop) for side in box]).T
    size = np.rint((((high - low) * pixel_mm).max() + 2 * MARGIN_MM) / pixel_mm).astype(int)
    corner = (low + high - size) // 2
    shown = tuple(slice(max(at, 0), at + n) for at, n in zip(corner, size, strict=True))
    black, white = np.percentile(scan.voxels[index][shown], (0.5, 99.5))
    grey = (255 * (scan.voxels[index] - black) / max(white - black, 1e-9)).clip(0, 255)
    (top, left), (bottom, right) = corner.tolist(), (corner + size).tolist()
    picture = Image.fromarray(grey.astype(np.uint8)).crop((left, top, right, bottom))
    picture = picture.resize((pixels, pixels), Image.Resampling.BICUBIC).convert("RGB")
    pen = ImageDraw.Draw(picture)
    for mask, colour in ((reference, REFERENCE_COLOUR), (drawn, MODEL_COLOUR)):
        for outline in outlines(mask[index]):
            points = (outline + 0.5 - corner) * pixels / size - 0.5
            pen.line(points[:, ::-1].ravel().tolist(), colour, width=2)
    return picture


def worst_slice(scan: Scan, drawn: Mask, reference: Mask) -> SlicePicture:
    """The slice with the most wrong pixels."""
    index = int(np.count_nonzero(drawn != reference, axis=(1, 2)).argmax())
    picture = slice_picture(scan, index, drawn, reference, REPORT_PIXELS)
    picture.save(content := io.BytesIO(), "JPEG", quality=80, subsampling=0)
    return SlicePicture(index=index, jpeg_base64=base64.b64encode(content.getvalue()).decode())
