"""The PDF record of a review."""

import hashlib
import math
from functools import partial
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment
from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSizeF, Qt, QUrl
from PySide6.QtGui import QFont, QImage, QPageLayout, QPageSize, QPainter, QPdfWriter, QTextDocument
from PySide6.QtWidgets import QFileDialog, QWidget

from uqviewer.errors import UQViewerError
from uqviewer.formats.output import safe_name, staged
from uqviewer.imaging.boxes import grown, is_empty, joined
from uqviewer.review.record import SURFACE_TOLERANCE_MM, ReviewRecord, voxels_sha256
from uqviewer.review.review import now
from uqviewer_app import wording
from uqviewer_app.window.dialogs.browse import browse
from uqviewer_app.window.session import Session
from uqviewer_app.window.theme import plain_font
from uqviewer_app.window.views import drawing
from uqviewer_app.window.views.captions import Align, direction_letters, write

KEY_SLICES = 6
PICTURE_PIXELS, PICTURE_MARGIN_MM = 300, 10
DOTS_PER_INCH, MARGINS_MM = 96, (16, 14, 16, 10)
# The band at the foot of each page that says whose record it is.
FOOTER = 26


def ask_for_record(window: QWidget, session: Session) -> None:
    def save(record: ReviewRecord, path: Path) -> None:
        try:
            write_record(path, record, session.view.levels)
        except UQViewerError as error:
            session.refused.emit("The record was not saved", str(error))
        else:
            session.noted.emit(f"Saved the record as {path}")

    session.end_stroke()
    if record := session.record:
        parts = "review", safe_name(record.scan.identity.patient_id), f"{now():%Y%m%d-%H%M}"
        name = "-".join(filter(None, parts)) + ".pdf"
        mode = QFileDialog.FileMode.AnyFile
        browse(window, "Save the record", mode, partial(save, record), "PDF (*.pdf)", name)


def write_record(path: Path, record: ReviewRecord, levels: tuple[float, float]) -> None:
    document, slices = QTextDocument(), record.key_slices(KEY_SLICES)
    for index in slices:
        picture = _picture(record, index, levels)
        document.addResource(QTextDocument.ResourceType.ImageResource, QUrl(f"s{index}"), picture)
    # Qt does not report a failed write, so it writes to memory.
    content = QBuffer()
    content.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(content)
    writer.setTitle("Contour review record")
    writer.setCreator(f"UQViewer {version('uqviewer')}")
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF(*MARGINS_MM), QPageLayout.Unit.Millimeter)
    writer.setResolution(DOTS_PER_INCH)
    page = QRectF(0, 0, writer.width(), writer.height() - FOOTER)
    document.documentLayout().setPaintDevice(writer)
    document.setDefaultFont(_paper_font(11))
    document.setUseDesignMetrics(True)
    document.setDocumentMargin(0)
    document.setHtml(_html(record, slices))
    document.setPageSize(QSizeF(page.size()))
    identity = record.scan.identity
    who = wording.patient(identity.patient_name, identity.patient_id)
    with QPainter(writer) as painter:
        for number in range(document.pageCount()):
            if number:
                writer.newPage()
            painter.save()
            painter.translate(0, -number * page.height())
            document.drawContents(painter, page.translated(0, number * page.height()))
            painter.restore()
            _draw_footer(painter, page, who, f"Page {number + 1} of {document.pageCount()}")
    with staged(path.parent, overwrite=True) as scratch:
        (scratch / path.name).write_bytes(content.data().data())


def _html(record: ReviewRecord, slices: list[int]) -> str:
    template = (files("uqviewer_resources") / "record.html").read_text("utf-8")
    prediction, assessment = record.prediction, record.assessment
    dice = {record.name(label): record.surface_dice(label) for label in record.labels}
    minutes, seconds = divmod(round(record.seconds), 60)
    return (
        Environment(autoescape=True)
        .from_string(template)
        .render(
            wording=wording,
            summary=record.summary(),
            grid=record.scan.grid,
            identity=record.scan.identity,
            prediction=prediction,
            assessment=assessment,
            figures=prediction and assessment and wording.verdict_figures(prediction, assessment),
            scan_sha256=voxels_sha256(record.scan),
            profile_sha256=_sha256(record.default_profile.model_dump_json().encode()),
            labels_sha256=_sha256(record.review.labels.data),
            surface_dice={name: value for name, value in dice.items() if not math.isnan(value)},
            tolerance_mm=SURFACE_TOLERANCE_MM,
            outcomes=record.finding_queue.outcomes(),
            slices=slices,
            colours={structure.name: structure.colour for structure in record.structures},
            time_spent=f"{minutes} min {seconds} s",
            version=version("uqviewer"),
        )
    )


def _paper_font(pixels: int) -> QFont:
    font = plain_font(pixels)
    # The window's digits could not be searched for or copied from the file.
    font.setFeature(QFont.Tag("tnum"), 0)
    return font


def _sha256(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()


def _picture(record: ReviewRecord, index: int, levels: tuple[float, float]) -> QImage:
    review, grid = record.review, record.scan.grid
    box = joined(*map(review.box, record.labels))
    margins = [PICTURE_MARGIN_MM / mm for mm in grid.spacing_mm]
    box = grown(box, grid.shape if is_empty(box) else margins, grid.shape)
    outlines = drawing.label_outlines(review.labels[index], record.structures)
    if review.base is not None:
        drawn = drawing.label_outlines(review.base[index], record.structures, 1.2, drawing.DOTTED)
        outlines = drawn + outlines
    picture = QImage(2 * PICTURE_PIXELS, 2 * PICTURE_PIXELS, QImage.Format.Format_RGB32)
    picture.setDevicePixelRatio(2)
    picture.fill(Qt.GlobalColor.black)
    frame = QRectF(0, 0, PICTURE_PIXELS, PICTURE_PIXELS)
    to_device = drawing.fitted(drawing.rect_of(box), grid.spacing_mm, frame)
    with QPainter(picture) as painter:
        grey = drawing.grey_picture(record.scan.voxels[index], levels)
        drawing.draw_picture(painter, to_device, grey)
        drawing.draw_outlines(painter, to_device, outlines)
        area, (_, down, right) = frame.adjusted(5, 5, -5, -5), grid.directions
        write(painter, area, Align.AlignLeft | Align.AlignBottom, f"Slice {index + 1}")
        write(painter, area, Align.AlignHCenter | Align.AlignTop, direction_letters(-down))
        write(painter, area, Align.AlignRight | Align.AlignVCenter, direction_letters(right))
    picture.setDevicePixelRatio(1)
    return picture


def _draw_footer(painter: QPainter, page: QRectF, who: str, number: str) -> None:
    painter.setFont(_paper_font(9))
    painter.setPen(Qt.GlobalColor.darkGray)
    foot = QRectF(0, page.bottom(), page.width(), FOOTER)
    who = painter.fontMetrics().elidedText(who, Qt.TextElideMode.ElideMiddle, int(foot.width() / 2))
    painter.drawText(foot, Align.AlignLeft | Align.AlignBottom, who)
    painter.drawText(
        foot, Align.AlignRight | Align.AlignBottom, f"{wording.RESEARCH_USE}  {number}"
    )
