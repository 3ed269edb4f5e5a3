"""The Model menu: which network draws the contours, and which thresholds judge them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QMainWindow

from uqviewer.errors import UQViewerError
from uqviewer.networks.folder import shipped_models, shipped_names
from uqviewer.triage.profile import Profile, open_profile
from uqviewer.workflows.configuration import configure
from uqviewer_app.window.command import Command, Menu
from uqviewer_app.window.dialogs.browse import browse
from uqviewer_app.window.scan_opener import ScanOpener
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run
from uqviewer_app.window.widgets import confirm

RUN_WARNING = (
    "The model's contours go underneath your edits, which all stay. Wherever you have not "
    "edited, a structure may change, unless it is locked or approved."
)
OWN_REVIEW_WARNING = (
    "This model draws other structures, so it opens a review of its own, without your edits and "
    "approvals. The present review stays in the list of reviews."
)


class Models:
    def __init__(self, window: QMainWindow, session: Session, files: ScanOpener) -> None:
        self._window, self._session, self._files = window, session, files

    def menu(self) -> Menu:
        session, model = self._session, self._session.model
        names = shipped_names()
        is_shipped = model.settings.name in names and model.folder.parent == shipped_models()
        own = Command("model.own", model.settings.name, (), lambda: None, checked=lambda: True)
        return [
            *(
                Command(
                    f"model.use.{name}",
                    name,
                    (),
                    partial(self.choose, name),
                    checked=partial(bool, is_shipped and name == model.settings.name),
                )
                for name in names
            ),
            *[own] * (not is_shipped),
            Command("model.from_folder", "Model from a folder…", (), self._ask_for_model),
            None,
            Command(
                "model.run",
                "Run the model",
                ("Ctrl+R",),
                self.run,
                enabled=lambda: (
                    session.scan and session.run is not Run.RUNNING and not session.is_up_to_date
                ),
            ),
            Command(
                "model.cancel",
                "Cancel the run",
                (),
                session.cancel_run,
                enabled=lambda: session.run is Run.RUNNING,
            ),
            None,
            Command("model.load_profile", "Load a profile…", (), self._ask_for_profile),
            Command(
                "model.own_profile",
                "Use the model's own profile",
                (),
                partial(self.load_profile, None),
            ),
            Command(
                "model.commissioned",
                "Use the commissioned model and profile",
                (),
                partial(self.choose, None),
            ),
            Command("model.workbench", "Commissioning workbench…", (), self._open_workbench),
        ]

    def run(self) -> None:
        session = self._session
        if not (session.record and session.record.has_work):
            session.start_run()
            return
        ours, theirs = session.structures, session.model.settings.structures
        if [each.name for each in ours] == [each.name for each in theirs]:
            confirm(self._window, "Run the model?", RUN_WARNING, "Run", session.start_run)
        else:
            leave = partial(self._files.unless_edits_are_lost, session.start_run)
            confirm(self._window, "Run the model?", OWN_REVIEW_WARNING, "Run", leave)

    def choose(self, name_or_folder: str | Path | None, profile: Path | None = None) -> None:
        """With neither, the commissioned ones. A profile alone selects its own model."""
        session = self._session

        def switch() -> None:
            chosen = configure(name_or_folder, profile)
            if chosen.model != session.model:
                use = partial(session.use_model, chosen.model, chosen.profile)
                self._files.unless_edits_are_lost(use)
            elif not name_or_folder:
                self._use_profile(chosen.profile)

        self._explaining(f"Cannot use this {'profile' if profile else 'model'}", switch)

    def load_profile(self, path: Path | None) -> None:
        """None stands for the model's own."""
        model = self._session.model

        def load() -> None:
            if path and Profile.read(path).model_sha256 != model.settings.weights_sha256:
                self.choose(None, path)
            else:
                self._use_profile(open_profile(model, path))

        self._explaining("Cannot use this profile", load)

    def _use_profile(self, profile: Profile) -> None:
        self._session.use_profile(profile)
        self._session.note(f"Using the profile {profile.title}.")

    def _ask_for_model(self) -> None:
        browse(self._window, "Open a model folder", QFileDialog.FileMode.Directory, self.choose)

    def _ask_for_profile(self) -> None:
        mode = QFileDialog.FileMode.ExistingFile
        browse(self._window, "Load a profile", mode, self.load_profile, "Profile (*.json *.toml)")

    def _open_workbench(self) -> None:
        # Its charts are slow to import, and a review does not need them.
        from uqviewer_app.workbench.window import open_workbench

        open_workbench(self._window, self._session)

    def _explaining(self, title: str, work: Callable[[], None]) -> None:
        try:
            work()
        except UQViewerError as error:
            self._session.refuse(title, str(error))
