"""The physician's note, which follows a patient from fraction to fraction."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame, QPlainTextEdit, QPushButton, QWidget

from uqviewer.imaging.patient import Patient
from uqviewer.review.store.listing import Note
from uqviewer.review.store.store import Store
from uqviewer_app import wording
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import Line, button, plain_label, row

# This often, the bar looks whether the note has been changed elsewhere.
WATCH_MS = 5000


def byline(note: Note) -> str:
    return ", ".join(filter(None, (note.login, wording.moment(note.time))))


class NoteDialog(Sheet):
    """It stays open, with the text, until that is on disk."""

    def __init__(self, parent: QWidget, store: Store, patient: Patient, note: Note | None) -> None:
        super().__init__(parent, "Note for this patient")
        self._store, self._patient = store, patient
        self.resize(520, 320)
        self.text = QPlainTextEdit(note.text if note else "", tabChangesFocus=True)
        self.remark = plain_label(role="small", wrap=True)
        last = f" Last changed by {byline(note)}." if note else ""
        self.remark.setText(f"It shows at each of this patient's fractions.{last}")
        self.save = QPushButton("Save")
        self.save.clicked.connect(self._save)
        self._saving = LatestJob(self)
        self._saving.failed.connect(self.remark.setText)
        self._saving.idle.connect(lambda: self.text.setReadOnly(False))
        who = plain_label(wording.patient(patient.name, patient.id), "title", wrap=True)
        self.fill(who, self.text, self.remark, leave="Cancel", verb=self.save)

    def _save(self) -> None:
        self.text.setReadOnly(True)
        work = partial(self._store.set_note, self._patient, self.text.toPlainText())
        self._saving.start(work, lambda _: self.accept())


class NoteBar(QFrame):
    """Above the images. It is hidden while the open scan's patient has no note."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.note: Note | None = None
        self.text, self._byline = Line(), plain_label(role="muted")
        heading, edit = plain_label("Note", "muted"), button("Open…", self.ask_to_edit, "glass")
        self.setLayout(
            row(heading, self.text, self._byline, edit, spacing=12, margins=(14, 3, 12, 3))
        )
        self._reading = LatestJob(self)
        self._watch = QTimer(self, interval=WATCH_MS)
        self._watch.timeout.connect(lambda: None if self._reading.busy else self._read())
        session.scan_changed.connect(self._follow_scan)
        self.hide()

    def ask_to_edit(self) -> None:
        """The note is read again first, so that one which was not shown cannot be overwritten."""
        session = self._session
        if not (scan := session.scan):
            return

        def edit(note: Note | None) -> None:
            dialog = NoteDialog(self.window(), session.store, scan.identity.patient, note)
            dialog.accepted.connect(self._read)

        fetching = LatestJob(self)
        fetching.failed.connect(partial(session.refuse, "Cannot read the note"))
        fetching.idle.connect(fetching.deleteLater)
        fetching.start(partial(session.store.note, scan.identity.patient), edit)

    def _follow_scan(self) -> None:
        self._reading.abandon()
        self._show(None)
        self._read()

    def _read(self) -> None:
        self._watch.stop()
        if scan := self._session.scan:
            self._watch.start()
            self._reading.start(
                partial(self._session.store.note, scan.identity.patient), self._show
            )

    def _show(self, note: Note | None) -> None:
        self.note = note
        self.text.setText(" ".join(note.text.split()) if note else "")
        self._byline.setText(byline(note) if note else "")
        self.setVisible(bool(note))
