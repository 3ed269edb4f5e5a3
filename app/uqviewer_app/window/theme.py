"""The look of the application."""

from importlib.resources import files
from pathlib import Path

from PySide6.QtGui import QColor, QFont, QFontDatabase, QPalette
from PySide6.QtWidgets import QApplication

from uqviewer_app.window.widgets import MUTED


def plain_font(pixels: int) -> QFont:
    font = QFont("Inter")
    font.setPixelSize(pixels)
    # The font would otherwise redraw what users typed, such as 2*3 as 2×3.
    font.setFeature(QFont.Tag("calt"), 0)
    return font


def apply_theme(application: QApplication) -> None:
    resources = Path(str(files("uqviewer_resources")))
    # With its own font, the layout is the same on every computer.
    for path in (resources / "fonts").glob("*.otf"):
        QFontDatabase.addApplicationFont(str(path))
    font = plain_font(13)
    # Digits of one width keep changing figures still.
    font.setFeature(QFont.Tag("tnum"), 1)
    font.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
    application.setStyle("Fusion")
    application.setFont(font)
    palette = QPalette(QColor("#2a303a"), QColor("#191d24"))
    palette.setColor(QPalette.ColorRole.Base, QColor("#12151a"))
    palette.setColor(QPalette.ColorRole.Highlight, QColor("#2f6fa3"))
    palette.setColor(QPalette.ColorRole.PlaceholderText, QColor(MUTED))
    application.setPalette(palette)
    style = (resources / "theme.qss").read_text("utf-8")
    application.setStyleSheet(style.replace("@icons", (resources / "icons").as_posix()))
