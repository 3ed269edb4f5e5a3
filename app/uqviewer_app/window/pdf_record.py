"""The PDF record of a review."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment
from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSizeF, Qt, QUrl
from PySide6.QtGui import (
    QFont,
    QPageLayout,
    QPageSize,
    QPainter,
    QPdfWriter,
    QTextCursor,
    QTextDocument,
    QTextFormat,
)
from PySide6.QtWidgets import QFileDialog, QWidget

from uqviewer.errors import UQViewerError
from uqviewer.formats.output import safe_name, staged
from uqviewer.imaging.agreement import SURFACE_TOLERANCE_MM
from uqviewer.imaging.counting import numbered_slices
from uqviewer.imaging.structures import Structure
from uqviewer.review.approval import Approval, now
from uqviewer.review.record import ReviewRecord
from uqviewer.software import software_version
from uqviewer.triage.provenance import Provenance
from uqviewer_app import wording
from uqviewer_app.window.dialogs.browse import browse
from uqviewer_app.window.record_pictures import key_planes, picture_of, side_planes
from uqviewer_app.window.session import Session
from uqviewer_app.window.theme import plain_font
from uqviewer_app.window.views.captions import Align
from uqviewer_app.window.workspace import RecordSection, SectionMaker

# In the page's pixels: two side views, or three slices, fill its width.
SIDE_SIZE, SLICE_SIZE = (332, 250), (220, 220)
DOTS_PER_INCH, MARGINS_MM = 96, (16, 14, 16, 10)
# The band at the foot of each page that says whose record it is.
FOOTER = 26


def ask_for_record(window: QWidget, session: Session, makers: Sequence[SectionMaker]) -> None:
    def save(record: ReviewRecord, path: Path) -> None:
        try:
            content = record_pdf(record, session.view.levels, makers)
            with staged(path.parent, overwrite=True) as scratch:
                (scratch / path.name).write_bytes(content)
        except UQViewerError as error:
            session.refuse("The record was not saved", str(error))
        else:
            session.note(f"Saved the record as {path}")

    session.end_stroke()
    if record := session.record:
        parts = "review", safe_name(record.scan.identity.patient_id), f"{now():%Y%m%d-%H%M}"
        name = "-".join(filter(None, parts)) + ".pdf"
        mode = QFileDialog.FileMode.AnyFile
        browse(window, "Save the record", mode, partial(save, record), "PDF (*.pdf)", name)


def record_pdf(
    record: ReviewRecord, levels: tuple[float, float], makers: Sequence[SectionMaker] = ()
) -> bytes:
    document, key_slices = QTextDocument(), key_planes(record)
    sections = [section for make in makers if (section := make(record))]
    pictures = {f"section{n}": each.picture for n, each in enumerate(sections) if each.picture}
    for name, planes, size in (
        ("side", side_planes(record), SIDE_SIZE),
        ("slice", key_slices, SLICE_SIZE),
    ):
        pictures |= {
            f"{name}{n}": picture_of(record, p, levels, size) for n, p in enumerate(planes)
        }
    for name, picture in pictures.items():
        document.addResource(QTextDocument.ResourceType.ImageResource, QUrl(name), picture)
    # Qt does not report a failed write, so it writes to memory.
    content = QBuffer()
    content.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(content)
    writer.setTitle("Contour review record")
    writer.setCreator(f"UQViewer {software_version()}")
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF(*MARGINS_MM), QPageLayout.Unit.Millimeter)
    writer.setResolution(DOTS_PER_INCH)
    page = QRectF(0, 0, writer.width(), writer.height() - FOOTER)
    document.documentLayout().setPaintDevice(writer)
    document.setDefaultFont(_paper_font(11))
    document.setUseDesignMetrics(True)
    document.setDocumentMargin(0)
    document.setHtml(_html(record, len(key_slices), sections))
    document.setPageSize(QSizeF(page.size()))
    _drop_wasteful_breaks(document)
    identity = record.scan.identity
    who = wording.patient(identity.patient_name, identity.patient_id)
    # The empty paragraph that Qt puts after the last table needs no page of its own.
    end = document.documentLayout().blockBoundingRect(document.lastBlock().previous()).bottom()
    page_count = math.ceil(end / page.height())
    with QPainter(writer) as painter:
        for number in range(page_count):
            if number:
                writer.newPage()
            painter.save()
            painter.translate(0, -number * page.height())
            document.drawContents(painter, page.translated(0, number * page.height()))
            painter.restore()
            _draw_footer(painter, page, who, f"Page {number + 1} of {page_count}")
    return bytes(content.data().data())


def _html(record: ReviewRecord, slice_count: int, sections: Sequence[RecordSection]) -> str:
    template = (files("uqviewer_resources") / "record.html").read_text("utf-8")
    prediction, assessment, review = record.prediction, record.assessment, record.review
    dice = {id: record.surface_dice(id) for id in review.structures}
    # Structures that were approved alike share one entry.
    approvals: dict[Approval | None, list[Structure]] = {}
    for id, structure in review.structures.items():
        given = review.approvals.get(id)
        approvals.setdefault(given and replace(given, mask_sha256=""), []).append(structure)
    provenance = {"Software": f"UQViewer {software_version()}"}
    if prediction:
        provenance = Provenance.of(prediction.model, record.default_profile).facts
    minutes, seconds = divmod(round(record.seconds), 60)
    return (
        Environment(autoescape=True)
        .from_string(template)
        .render(
            wording=wording,
            summary=record.summary(),
            scan=record.scan,
            structures=review.structures.values(),
            approvals=approvals,
            prediction=prediction,
            assessment=assessment,
            figures=prediction and assessment and wording.verdict_figures(prediction, assessment),
            provenance=provenance,
            surface_dice={id: value for id, value in dice.items() if not math.isnan(value)},
            tolerance_mm=SURFACE_TOLERANCE_MM,
            outcomes=sorted(
                record.finding_queue.outcomes(), key=lambda o: (o[0].label, o[0].slice_index)
            ),
            seen=sorted(record.finding_queue.seen.indices),
            numbered_slices=numbered_slices,
            sections=sections,
            slice_count=slice_count,
            side_size=SIDE_SIZE,
            slice_size=SLICE_SIZE,
            time_spent=f"{minutes} min {seconds} s",
        )
    )


def _drop_wasteful_breaks(document: QTextDocument) -> None:
    """A part that asks for a new page starts on the present one if over half of that is free."""
    block, height = document.begin(), document.pageSize().height()
    while (following := block.next()).isValid():
        style = following.blockFormat()
        if style.pageBreakPolicy() != QTextFormat.PageBreakFlag.PageBreak_Auto:
            bottom = document.documentLayout().blockBoundingRect(block).bottom()
            if bottom % height < height / 2:
                style.setPageBreakPolicy(QTextFormat.PageBreakFlag.PageBreak_Auto)
                QTextCursor(following).setBlockFormat(style)
                # Qt lays out only what it thinks has moved, and then loses headings.
                document.markContentsDirty(0, document.characterCount())
        block = following


def _paper_font(pixels: int) -> QFont:
    font = plain_font(pixels)
    # The window's digits could not be searched for or copied from the file.
    font.setFeature(QFont.Tag("tnum"), 0)
    return font


def _draw_footer(painter: QPainter, page: QRectF, who: str, number: str) -> None:
    painter.setFont(_paper_font(9))
    painter.setPen(Qt.GlobalColor.darkGray)
    foot = QRectF(0, page.bottom(), page.width(), FOOTER)
    who = painter.fontMetrics().elidedText(who, Qt.TextElideMode.ElideMiddle, int(foot.width() / 2))
    painter.drawText(foot, Align.AlignLeft | Align.AlignBottom, who)
    painter.drawText(
        foot, Align.AlignRight | Align.AlignBottom, f"{wording.RESEARCH_USE}  {number}"
    )
