"""Choosing the second image: the prior, a series of this study, or a scan elsewhere."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFileDialog, QListWidget, QPushButton

from uqviewer.adaptation.prior_use import Method
from uqviewer.formats.series import Study
from uqviewer.workflows.second_images import (
    SecondImage,
    other_series,
    prior_image,
    series_image,
    series_title,
)
from uqviewer_app.window.dialogs.browse import browse
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.fractions.prior_control import PriorControl
from uqviewer_app.window.fractions.second_image import SecondImageLayer
from uqviewer_app.window.widgets import button, plain_label, row
from uqviewer_app.window.workspace import Workspace

PRIOR_TITLES = {
    Method.RIGID: "The prior, matched rigidly",
    Method.DEFORMABLE: "The prior, deformed",
}
NOTHING_FITS = "No other image there is of this patient and in this frame of reference."


class ImageSources(QObject):
    def __init__(self, workspace: Workspace, priors: PriorControl, layer: SecondImageLayer) -> None:
        super().__init__(workspace.window)
        self._workspace, self._priors, self._layer = workspace, priors, layer
        #: While the prior is on show: how it is placed, and by which adaptation.
        self._prior: tuple[Method, object] | None = None
        priors.changed.connect(self._follow_prior)
        layer.changed.connect(self._forget_closed_prior)

    @property
    def shows_prior(self) -> bool:
        return self._prior is not None

    def toggle_prior(self) -> None:
        if self._prior:
            self._layer.close()
        else:
            self.show_prior(Method.RIGID)

    def show_prior(self, method: Method) -> None:
        if adaptation := self._priors.adaptation:
            self._prior = method, adaptation
            self._layer.open(partial(prior_image, adaptation, method))

    def ask(self) -> None:
        titles = PRIOR_TITLES if self._priors.adaptation else {}
        priors = {title: partial(self.show_prior, method) for method, title in titles.items()}
        self._offer({**priors, **self._series_of(self._workspace.files.study)})

    def _series_of(self, study: Study | None) -> dict[str, Callable[[], object]]:
        scan = self._workspace.session.scan
        if not (study and scan):
            return {}

        def show(read: Callable[[], SecondImage]) -> None:
            self._prior = None
            self._layer.open(read)

        found = other_series(study, scan)
        return {series_title(s): partial(show, partial(series_image, s, scan)) for s in found}

    def _offer(self, choices: Mapping[str, Callable[[], object]]) -> None:
        sheet, listing = Sheet(self._workspace.window, "Second image"), QListWidget()
        listing.addItems(list(choices))
        listing.setCurrentRow(0)
        listing.setMinimumWidth(460)
        verb = QPushButton("Show")
        verb.setEnabled(bool(choices))
        for signal in (verb.clicked, listing.itemActivated):
            signal.connect(sheet.accept)
        sheet.accepted.connect(lambda: choices[listing.currentItem().text()]())

        def elsewhere(mode: QFileDialog.FileMode) -> None:
            sheet.reject()
            browse(self._workspace.window, "Open a second image", mode, self._read)

        folder = button("Another folder…", partial(elsewhere, QFileDialog.FileMode.Directory))
        file = button("Another file…", partial(elsewhere, QFileDialog.FileMode.ExistingFile))
        about = (
            "A series is placed by the scanner's coordinates, so any motion since this scan shows."
        )
        heading = plain_label("Choose a second image", "title")
        parts = heading, plain_label(about, "muted", wrap=True), listing, row(folder, file, None)
        sheet.fill(*parts, leave="Cancel", verb=verb)

    def _read(self, path: Path) -> None:
        def list_series() -> Study:
            from uqviewer.formats.study import open_study

            return open_study(path)

        def choose(study: Study) -> None:
            choices = self._series_of(study)
            if len(choices) > 1:
                self._offer(choices)
            elif choices:
                choices.popitem()[1]()
            else:
                self._workspace.session.refuse("Cannot show that image", NOTHING_FITS)

        self._layer.job.start(list_series, choose)

    def _follow_prior(self) -> None:
        """A nudge moves the prior's image too."""
        if self._prior and not self._priors.adaptation:
            self._layer.close()
        elif self._prior and self._prior[1] is not self._priors.adaptation:
            self.show_prior(self._prior[0])

    def _forget_closed_prior(self) -> None:
        if not self._layer.image:
            self._prior = None
        self._workspace.commands.refresh()
