"""Using the window as a person does: with mouse and key events."""

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox

from uqviewer_app.window.state import Run

PATIENCE_MS = 120_000
LEFT = Qt.MouseButton.LeftButton


class Driver:
    def __init__(self, window, wait_until):
        self.window, self.session, self._wait_until = window, window.session, wait_until
        self.viewport = window.view.viewport()
        window.show()
        QTest.qWaitForWindowExposed(window)

    def dispose(self):
        self.session.close()
        self.window.files.reading.abandon()
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def wait(self, condition):
        self._wait_until(lambda: bool(condition()), timeout=PATIENCE_MS)

    def open(self, path, until=Run.FINISHED):
        before = self.session.scan
        self.window.files.open_path(path)
        self.wait(lambda: self.session.scan is not before)
        self.wait(lambda: until is None or self.session.run is until)

    def press(self, *keys):
        # A virtual screen has no window manager to hand the focus back after a dialog.
        self.window.activateWindow()
        self.wait(self.window.isActiveWindow)
        for key in keys:
            QTest.keySequence(self.window, QKeySequence(key))

    def drag(self, *positions, button=LEFT, widget=None):
        widget = widget or self.viewport
        QTest.mousePress(widget, button, pos=positions[0])
        for position in positions[1:]:
            QTest.mouseMove(widget, position)
        QTest.mouseRelease(widget, button, pos=positions[-1])

    def wheel(self, angle):
        place = QPointF(self.viewport.rect().center())
        none = (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)
        phase = Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(place, place, QPoint(), QPoint(0, angle), *none, phase, False)
        QApplication.sendEvent(self.viewport, event)

    def dialog(self, kind):
        def shown():
            return [each for each in self.window.findChildren(kind) if each.isVisible()]

        self.wait(shown)
        return shown()[-1]

    def answer(self, button):
        """Click a button of the message box, and return its text."""
        box = self.dialog(QMessageBox)
        text = box.text()
        QTest.mouseClick(box.button(getattr(QMessageBox.StandardButton, button)), LEFT)
        return text

    def type_path(self, path):
        field = self.dialog(QFileDialog).findChild(QLineEdit, "fileNameEdit")
        field.setText(str(path))
        QTest.keyClick(field, Qt.Key.Key_Return)

    def screen(self):
        """The viewport's pixels, as (y, x, RGB)."""
        image = self.viewport.grab().toImage()
        pixels = np.array(image.constBits()).reshape(image.height(), image.width(), 4)
        return pixels[..., 2::-1].astype(int)
