"""The run's progress, and then the scan's verdict."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QProgressBar, QPushButton, QVBoxLayout

from uqviewer.inference.prediction import Sampling
from uqviewer_app import wording
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run
from uqviewer_app.window.widgets import plain_label


class Banner(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("banner")
        self._session = session
        self.title, self.detail = plain_label(role="title"), plain_label(wrap=True)
        self.score = plain_label(role="muted")
        self.score.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.progress = QProgressBar(maximum=100, textVisible=False)
        self.progress.setFixedWidth(220)
        self.button = QPushButton()
        self.button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.button.clicked.connect(self._cancel_or_run)
        words = QVBoxLayout()
        words.setSpacing(1)
        words.addWidget(self.title)
        words.addWidget(self.detail)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(14, 7, 14, 7)
        layout.setSpacing(16)
        layout.addLayout(words, stretch=1)
        for widget in (self.score, self.progress, self.button):
            layout.addWidget(widget)
        session.run_changed.connect(self._refresh)

    def _cancel_or_run(self) -> None:
        session = self._session
        (session.cancel_run if session.run is Run.RUNNING else session.start_run)()

    def _refresh(self) -> None:
        session = self._session
        running = session.run is Run.RUNNING
        self.progress.setVisible(running)
        self.progress.setValue(round(100 * session.progress))
        self.button.setVisible(session.run is not Run.FINISHED)
        self.button.setText("Cancel" if running else "Run again")
        self.score.clear()
        if session.assessment and session.prediction:
            verdict = session.assessment.verdict
            usual = f"The passes agree as they do on usual scans. {wording.UNFLAGGED}"
            title = wording.VERDICT_TITLES[verdict.level]
            self._say(verdict.level.value, title, " ".join(verdict.reasons) or usual)
            undecided = session.prediction.undecided_mi
            self.score.setText(
                f"MI where undecided: {'none' if undecided is None else f'{undecided:.4f}'} "
                f"(limit {session.profile.caution_mi:.4f})\n"
                f"Mean MI, whole image: {session.prediction.mean_mi:.5f} nats"
            )
        elif running:
            passes = f"Running {Sampling.passes} Monte Carlo dropout passes."
            self._say(
                "running", "Contouring…", f"{passes} You can look through the scan meanwhile."
            )
        elif session.run is Run.FAILED:
            self._say("failed", "No contours and no verdict", session.failure)
        else:
            self._say("cancelled", "No contours and no verdict", "The run was cancelled.")

    def _say(self, tone: str, title: str, detail: str) -> None:
        self.title.setText(title)
        self.detail.setText(detail)
        if tone != self.property("tone"):
            self.setProperty("tone", tone)
            self.style().polish(self)
            self.update()
