"""The colour bar of a map, or the key to the four classes of pixel."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from uqviewer_app.window.overlays import FLAG_STYLES, Scale, map_colours, scale_of
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Overlay
from uqviewer_app.window.widgets import MUTED, TEXT

# Translucent colours are shown over a grey like that of tissue.
TISSUE = "#404040"


class Legend(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._line = self.fontMetrics().height() + 2
        self.setFixedHeight(3 * self._line)
        session.display_changed.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if scale := scale_of(self._session.view, self._session.profile):
                self._paint_bar(painter, scale)
            elif self._session.view.overlay is Overlay.FLAGS:
                self._paint_key(painter)

    def _paint_bar(self, painter: QPainter, scale: Scale) -> None:
        title, bar, ticks = (QRectF(0, n * self._line, self.width(), self._line) for n in range(3))
        painter.fillRect(bar, QColor(TISSUE))
        painter.drawImage(
            bar, QImage(map_colours().tobytes(), 256, 1, QImage.Format.Format_RGBA8888)
        )
        painter.setPen(QColor(MUTED))
        painter.drawText(title, f"{scale.title}, nats")
        clipped = "≥ " if self._session.view.overlay is Overlay.MUTUAL_INFORMATION else ""
        painter.drawText(ticks, Qt.AlignmentFlag.AlignLeft, "0")
        painter.drawText(ticks, Qt.AlignmentFlag.AlignHCenter, f"{scale.top_nats / 2:.2f}")
        painter.drawText(ticks, Qt.AlignmentFlag.AlignRight, f"{clipped}{scale.top_nats:.2f}")

    def _paint_key(self, painter: QPainter) -> None:
        side = self._line - 6
        for n, (name, colour) in enumerate(FLAG_STYLES.values()):
            swatch = QRectF(
                n // 2 * self.width() * 0.53, (n % 2 * 1.3 + 0.4) * self._line, side, side
            )
            painter.fillRect(swatch, QColor(TISSUE))
            painter.fillRect(swatch, QColor(*colour))
            painter.setPen(QColor(TEXT))
            painter.drawText(swatch.adjusted(side + 5, -3, self.width(), 3), name)
