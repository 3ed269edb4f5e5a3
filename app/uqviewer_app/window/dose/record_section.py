"""The DVH and the goals, in the PDF record."""

from PySide6.QtCore import QRectF, QSizeF
from PySide6.QtGui import QColor, QImage, QPainter

from uqviewer.dose.evaluation import Outcome
from uqviewer.formats.goals import Metric
from uqviewer.workflows.dose_review import DoseReview
from uqviewer_app.window.dose.chart import Align, paint_dvh
from uqviewer_app.window.dose.open_dose import title_of
from uqviewer_app.window.record_pictures import DENSITY
from uqviewer_app.window.workspace import RecordSection

CHART_SIZE, KEY_WIDTH, KEY_LINE = QSizeF(660, 260), 110, 15
# Structures' colours are chosen to show on a dark image.
BACKGROUND = "#15191f"
METRICS = (Metric("mean"), Metric("D", 95), Metric("D", 5))
RANGES = (
    "Ranges, in brackets and as shading, hold every contour within the calibrated band, less the "
    "parts of it that the reviewer decided."
)


def dose_section(review: DoseReview) -> RecordSection:
    report, dose = review.report, review.dose
    facts = {"Dose": ", ".join(dict.fromkeys(filter(None, [title_of(dose), dose.uid])))}
    for name, each in report.structures.items():
        if each.dvh.volume_ml:
            figures = (f"{metric} {each.dvh.value(metric):.2f} {dose.unit}" for metric in METRICS)
            facts[f"{name}, {each.dvh.volume_ml:.1f} ml"] = "; ".join(figures)
    rows = [(r.structure, str(r.goal), r.figure, r.verdict.capitalize()) for r in report.goals]
    unmet = [r for r in report.goals if r.outcome is not Outcome.MET]
    notes = [note for note in report.notes if note not in dose.remarks]
    has_ranges = any(each.dvh_range for each in report.structures.values())
    return RecordSection(
        "Dose",
        facts,
        [("Structure", "Goal", "Figure", "Outcome"), *rows] if rows else (),
        _chart(review),
        [*dose.remarks, *(f"{r.structure} {r.goal}: {r.verdict}." for r in unmet)],
        " ".join([RANGES] * has_ranges + notes),
    )


def _chart(review: DoseReview) -> QImage:
    structures = review.record.review.structures.values()
    colours = {
        s.name: s.colour for s in structures if s.mask and s.name in review.report.structures
    }
    size = CHART_SIZE.expandedTo(QSizeF(0, KEY_LINE * (len(colours) + 1)))
    picture = QImage((size * DENSITY).toSize(), QImage.Format.Format_RGB32)
    picture.setDevicePixelRatio(DENSITY)
    picture.fill(QColor(BACKGROUND))
    with QPainter(picture) as painter:
        room = QRectF(4, 6, size.width() - KEY_WIDTH - 4, size.height() - 10)
        paint_dvh(painter, room, review.report, colours)
        for n, (name, colour) in enumerate(colours.items()):
            painter.setPen(QColor(colour))
            place = QRectF(room.right() + 4, 10 + n * KEY_LINE, KEY_WIDTH, KEY_LINE)
            painter.drawText(place, Align.AlignLeft, name)
    picture.setDevicePixelRatio(1)
    return picture
