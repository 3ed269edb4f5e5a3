"""The run's progress, and then the scan's verdict. Its height never moves the image."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QProgressBar, QSizePolicy

from uqviewer.imaging.counting import counted
from uqviewer.inference.prediction import Sampling
from uqviewer_app import wording
from uqviewer_app.window.dialogs.verdict import show_verdict
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run
from uqviewer_app.window.widgets import Line, button, column, plain_label, restyle, row

# There is room for two lines under the title.
HEIGHT, DETAIL_HEIGHT = 58, 30
NO_VERDICT = "No verdict from the model"


class Banner(QFrame):
    def __init__(self, session: Session, run: Callable[[], object]) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.setFixedHeight(HEIGHT)
        self._session, self._run = session, run
        self.title, self.detail = Line("title"), plain_label(role="figures", wrap=True)
        self.detail.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.detail.setMaximumHeight(DETAIL_HEIGHT)
        self.detail.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.progress = QProgressBar(maximum=100, textVisible=False)
        self.progress.setFixedWidth(200)
        self.button = button("", self._cancel_or_run, "glass")
        self.details = button("Details", lambda: show_verdict(self.window(), session), "glass")
        words = column(None, self.title, self.detail, None, spacing=1)
        parts = words, self.progress, self.button, self.details
        self.setLayout(layout := row(*parts, spacing=14, margins=(16, 0, 12, 0)))
        layout.setStretch(0, 1)
        session.run_changed.connect(self._refresh)
        session.review_changed.connect(self._refresh)

    def _cancel_or_run(self) -> None:
        (self._session.cancel_run if self._session.run is Run.RUNNING else self._run)()

    def _refresh(self) -> None:
        session = self._session
        prediction, running = session.prediction, session.run is Run.RUNNING
        self.progress.setVisible(running)
        self.progress.setValue(round(100 * session.runner.progress))
        self.button.setVisible(running or not session.is_up_to_date)
        self.button.setText("Cancel" if running else "Run the model")
        self.details.setVisible(bool(prediction))
        if prediction and session.assessment:
            verdict = session.assessment.verdict
            first, *others = verdict.reasons or [f"The scan looks usual. {wording.UNFLAGGED}"]
            title = wording.VERDICT_TITLES[verdict.level]
            if others:
                title += f"  ({counted(len(verdict.reasons), 'reason')})"
            self.details.setText("All reasons" if others else "Details")
            if session.run is Run.FAILED:
                first = f"The new run failed. {session.runner.failure}"
            elif not session.is_up_to_date:
                first = f"From an earlier run, of {prediction.model.name}. {first}"
            self._say(verdict.level.value, title, first)
        elif running:
            passes = f"Running {Sampling.passes} Monte Carlo dropout passes."
            self._say("running", "Contouring…", f"{passes} You can look at the scan meanwhile.")
        elif session.run is Run.FAILED:
            self._say("failed", NO_VERDICT, session.runner.failure)
        elif session.run is Run.CANCELLED:
            self._say("cancelled", NO_VERDICT, "The run was cancelled. You can contour by hand.")
        else:
            self._say("cancelled", NO_VERDICT, "Your contours were restored without a prediction.")

    def _say(self, tone: str, title: str, detail: str) -> None:
        self.title.setText(title)
        self.detail.setText(detail)
        restyle(self, "tone", tone)
