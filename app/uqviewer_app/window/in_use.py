"""Which model and profile are in use, and whether they are the commissioned and checked ones."""

from html import escape

from PySide6.QtCore import QObject

from uqviewer.networks.settings import ModelSettings
from uqviewer.triage.profile import Profile
from uqviewer.triage.provenance import Provenance
from uqviewer.workflows.last_check import notices_on
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import plain_label, restyle

LONGEST_NAME = 32


class InUse(QObject):
    def __init__(self, parent: QObject, session: Session) -> None:
        super().__init__(parent)
        self._session = session
        self._shown: tuple[ModelSettings, Profile] | None = None
        #: For the status bar.
        self.label = plain_label(role="muted")
        #: For the top of the window. It is hidden while there is nothing to say.
        self.notice = plain_label(role="warning", wrap=True)
        self.notice.setContentsMargins(10, 4, 10, 4)
        self.notice.hide()
        for signal in (session.model_changed, session.run_changed, session.display_changed):
            signal.connect(self._refresh)
        # A check may have been run since the last scan.
        session.scan_changed.connect(self._read_again)
        self._refresh()

    def _read_again(self) -> None:
        self._shown = None
        self._refresh()

    def _refresh(self) -> None:
        session = self._session
        model, profile = session.model.settings, session.model_profile
        if session.record and session.prediction:
            # A review that is opened again keeps the model and the profile that it was made with.
            model, profile = session.prediction.model, session.record.default_profile
        # This runs at every turn of the wheel, so files are read only when something has changed.
        if not self._shown or self._shown[0] is not model or self._shown[1] is not profile:
            self._shown = model, profile
            self.notice.setText(" ".join(notices_on(model, profile)))
            self.notice.setVisible(bool(self.notice.text()))
            facts = Provenance.of(model, profile).facts
            lines = (f"<p>{escape(f'{name}: {fact}')}</p>" for name, fact in facts.items())
            self.label.setToolTip("".join(lines))
        moved = bool(session.prediction) and session.profile != profile
        self.label.setText(
            f"{_shortened(model.name)}  ·  {_shortened(profile.name)}, revision {profile.revision}"
            + ", thresholds moved" * moved
        )
        restyle(self.label, "role", "warning" if moved or self.notice.text() else "muted")


def _shortened(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"
