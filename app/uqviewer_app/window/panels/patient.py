"""Whose scan is open."""

from PySide6.QtWidgets import QFrame

from uqviewer_app import wording
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import Line, column, plain_label, row


class PatientLabel(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("patient")
        self._session = session
        # Each has its own line or end, so a long name cannot push the ID or the time out of sight.
        self.who, self.what = Line("title"), Line("muted")
        self.id, self.when = plain_label(role="strong"), plain_label(role="muted")
        self.synthetic = plain_label("SYNTHETIC", "badge")
        self.setLayout(
            column(
                None,
                row(self.who, self.id, self.synthetic),
                row(self.what, self.when),
                None,
                spacing=2,
                margins=(14, 0, 14, 0),
            )
        )
        session.scan_changed.connect(self._refresh)

    def _refresh(self) -> None:
        if self._session.scan:
            identity = self._session.scan.identity
            self.who.setText(identity.patient_name or "No patient name in this file")
            self.id.setText(" ".join(identity.patient_id.split()))
            self.id.setVisible(not identity.synthetic)
            self.what.setText(wording.series(identity.series_id, identity.description))
            self.when.setText(identity.acquired)
            self.synthetic.setVisible(identity.synthetic)
