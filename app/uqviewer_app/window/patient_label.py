"""Whose scan is open."""

from PySide6.QtWidgets import QGridLayout, QSizePolicy, QWidget

from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import plain_label


class PatientLabel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.who, self.what = plain_label(role="title"), plain_label(role="muted")
        self.synthetic = plain_label("SYNTHETIC", "badge")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        layout = QGridLayout(self)
        layout.setContentsMargins(10, 4, 0, 4)
        layout.setVerticalSpacing(0)
        layout.setColumnStretch(1, 1)
        layout.addWidget(self.synthetic, 0, 0, 2, 1)
        for row, label in enumerate((self.who, self.what)):
            # A long name is cut short instead of being pushed off the toolbar.
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
            layout.addWidget(label, row, 1)
        self.synthetic.hide()
        session.scan_changed.connect(self._refresh)

    def _refresh(self) -> None:
        if self._session.scan:
            identity = self._session.scan.identity
            who = _joined(identity.patient_name, identity.patient_id)
            self.who.setText(who or "No patient name or ID in this file")
            self.what.setText(_joined(identity.description, identity.acquired))
            self.synthetic.setVisible(identity.synthetic)


def _joined(*parts: str) -> str:
    return "  ·  ".join(dict.fromkeys(filter(None, parts)))
