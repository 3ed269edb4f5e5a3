"""Using the window as a person does: with mouse and key events."""

import time

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox

from uqviewer.inference.messages import Finished
from uqviewer_app.window.dialogs.approval import ApprovalDialog
from uqviewer_app.window.state import Run

PATIENCE_MS = 120_000
LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton


class StandInWorker:
    """For tests of the window that need a known prediction, and no network."""

    def __init__(self, model, device, on_reply):
        self.on_reply, self.id, self.scans = on_reply, 0, []

    def submit(self, scan):
        self.id += 1
        self.scans += [scan] if scan else []

    def refine(self, scan, task):
        self.id += 1
        self.task = task

    def is_current(self, reply, kind=None):
        return reply.id == self.id

    def close(self):
        self.id += 1


def wait_until(condition, timeout):
    """As qtbot's, for use outside pytest."""
    deadline = time.monotonic() + timeout / 1000
    while not condition():
        assert time.monotonic() < deadline
        QApplication.processEvents()
        time.sleep(0.001)


class Driver:
    def __init__(self, window, wait_until):
        self.window, self.session, self._wait_until = window, window.session, wait_until
        self.viewport = window.viewer.transverse
        window.show()
        QTest.qWaitForWindowExposed(window)

    def dispose(self):
        self.session.close()
        self.window.files.close()
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def wait(self, condition):
        self._wait_until(lambda: bool(condition()), timeout=PATIENCE_MS)

    def open(self, path, until=Run.FINISHED):
        before = self.session.scan
        self.window.files.open_path(path)
        self.wait(lambda: self.session.scan is not before)
        self.wait(lambda: until is None or self.session.run is until)

    def deliver(self, prediction):
        """End the run of a StandInWorker."""
        worker = self.session.runner.worker
        worker.on_reply(Finished(worker.id, prediction, 1.0))
        self.wait(lambda: self.session.prediction is prediction)
        QApplication.processEvents()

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

    def at(self, down, across, view=None):
        """Where a pixel of a plane is in its view; by default, the transverse one."""
        return (view or self.viewport).to_position((down, across)).toPoint()

    def stroke(self, *points, view=None):
        self.drag(*(self.at(*point, view) for point in points), widget=view)

    def look(self):
        """Stay on this slice until it counts as seen, and its finding can be accepted."""
        navigator = self.window.navigator
        self.wait(lambda: self.session.view.slice_index in navigator.seen)
        self.wait(lambda: time.monotonic() > navigator._acceptable_from)

    def sweep(self):
        """See every slice that approval asks for."""
        while self.window.navigator.unseen:
            self.press("Space")
            self.look()

    def visit(self, kind):
        """Click the first finding of this kind in the list."""
        navigator, listing = self.window.navigator, self.window.panel.findings.list
        item = listing.item([finding.kind for finding, _ in navigator.queue].index(kind))
        listing.scrollToItem(item)
        QTest.mouseClick(listing.viewport(), LEFT, pos=listing.visualItemRect(item).center())
        self.look()
        return navigator.current

    def approve(self, name, reason=""):
        self.press("Ctrl+Shift+Return")
        dialog = self.dialog(ApprovalDialog)
        dialog.form.name.insert(name)
        dialog.form.reason.insert(reason)
        QTest.keyClick(dialog.form.name, Qt.Key.Key_Return)
        return dialog

    def run(self, command_id):
        assert self.window.commands[command_id].isEnabled()
        self.window.commands[command_id].trigger()

    def drawing(self, kind, view=None):
        """What the layer of this class gives a view."""
        (layer,) = (each for each in self.window.viewer.layers if isinstance(each, kind))
        return (view or self.viewport).drawing_of(layer)

    def saved(self):
        """The open review, as the store holds it once the window says "Saved"."""
        self.wait(lambda: self.window.status.text().endswith("Saved"))
        return self.session.store.contours(self.session.record.key)

    def click(self, widget):
        QTest.mouseClick(widget, LEFT)

    def choose(self, text):
        """Pick a command from the menus."""
        menus = self.window.commands.menus.values()
        (action,) = (each for menu in menus for each in menu.actions() if each.text() == text)
        assert action.isEnabled()
        action.trigger()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def wheel(self, angle, place=None, modifier=Qt.KeyboardModifier.NoModifier, widget=None):
        widget = widget or self.viewport
        place = QPointF(place or widget.rect().center())
        phase = Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(
            place, place, QPoint(), QPoint(0, angle), NO_BUTTON, modifier, phase, False
        )
        QApplication.sendEvent(widget, event)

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

    def screen(self, view=None):
        """The viewport's pixels, as (y, x, RGB)."""
        image = (view or self.viewport).grab().toImage()
        pixels = np.array(image.constBits()).reshape(image.height(), image.width(), 4)
        return pixels[..., 2::-1].astype(int)
