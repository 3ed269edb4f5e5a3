"""Exporting and sending. What is written is what the window showed when the user asked."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QFileDialog, QWidget

from uqviewer.errors import UQViewerError
from uqviewer.formats.kinds import NIFTI_ENDINGS, Format
from uqviewer.settings import open_site
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.dialogs.browse import browse
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run

if TYPE_CHECKING:
    from uqviewer.workflows.exporting import ReviewExport

FILTERS = {
    "DICOM RT Structure Set (*.dcm)": Format.RTSTRUCT,
    "DICOM Segmentation (*.dcm)": Format.SEG,
    "NIfTI label map (*.nii.gz *.nii)": Format.NIFTI,
}
TRANSVERSE_FILTER = "New folder with the scan and an RT Structure Set, resampled to transverse (*)"


class Exporter(QObject):
    def __init__(self, window: QWidget, session: Session, note: Callable[[str], object]) -> None:
        super().__init__(window)
        self._window, self._session, self._note = window, session, note
        self._folder = ""
        self.writing = LatestJob(self)
        self.writing.failed.connect(self._complain)

    @property
    def obstacle(self) -> str:
        """Why nothing can be exported now, or ""."""
        if not self._session.record:
            return "No scan is open; open one first."
        if self._session.run is Run.RUNNING:
            return "The model is still contouring; wait for it, or cancel the run."
        # Its writers would slow the start.
        from uqviewer.workflows.exporting import export_obstacle

        return export_obstacle(self._session.record)

    def ask_to_export(self, then: Callable[[], object] = lambda: None) -> None:
        self._when_free(partial(self._ask_for_name, then))

    def ask_to_export_maps(self) -> None:
        self._when_free(self._ask_for_folder)

    def ask_to_send(self) -> None:
        self._when_free(self._ask_for_destination)

    def _when_free(self, ask: Callable[["ReviewExport"], None]) -> None:
        from uqviewer.workflows.exporting import ReviewExport

        session = self._session
        session.end_stroke()
        if self.writing.busy:
            # Every export's outcome must be heard, so they run one after another.
            retry = partial(self._when_free, ask)
            self.writing.idle.connect(retry, Qt.ConnectionType.SingleShotConnection)
        elif self.obstacle or not (record := session.record):
            self._complain(self.obstacle)
        else:
            ask(ReviewExport.of(record, session.model.settings))

    def _ask_for_name(self, then: Callable[[], object], snapshot: "ReviewExport") -> None:
        from uqviewer.review.export import file_stem

        export = snapshot.export
        filters = [
            text for text, kind in FILTERS.items() if export.scan.dicom or kind is Format.NIFTI
        ]
        filters += [TRANSVERSE_FILTER] * bool(export.scan.dicom)
        dialog = QFileDialog(self._window, "Export the contours", self._folder, ";;".join(filters))
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)

        def suggest(chosen: str) -> None:
            name = FILTERS[chosen].file_name if chosen in FILTERS else "transverse"
            stem = file_stem(export.scan)
            dialog.setDefaultSuffix(name.partition(".")[2])
            # A name that the user has typed stays.
            if not dialog.isVisible() or stem in "".join(dialog.selectedFiles()):
                dialog.selectFile(f"{stem}_{name}")

        def picked() -> None:
            typed, chosen = Path(dialog.selectedFiles()[0]), dialog.selectedNameFilter()
            self._folder = str(typed.parent)
            leaving = snapshot if chosen in FILTERS else snapshot.unapproved()

            def work() -> list[str]:
                if chosen not in FILTERS:
                    return snapshot.save_transverse(typed, open_site())
                path, kind = _completed(typed, FILTERS[chosen])
                # The dialog has asked before replacing the name that it returned, and only that.
                return snapshot.save(path, kind, open_site(), path == typed)

            def done(sentences: list[str]) -> None:
                snapshot.mark_done()
                self._note("")
                if leaving.export.cautions or sentences[1:]:
                    self._session.refuse(leaving.outcome("Exported"), "\n\n".join(sentences))
                else:
                    self._session.note(sentences[0])
                then()

            self._note("Exporting…")
            self.writing.start(work, done)

        suggest(filters[0])
        dialog.filterSelected.connect(suggest)
        dialog.accepted.connect(picked)
        dialog.open()

    def _ask_for_folder(self, snapshot: "ReviewExport") -> None:
        from uqviewer.review.map_export import export_maps

        scan, prediction = snapshot.export.scan, self._session.prediction

        def picked(folder: Path) -> None:
            if prediction:
                self._note("Exporting…")
                self.writing.start(
                    partial(export_maps, folder, scan, prediction.maps),
                    lambda names: self._note(f"Exported and checked {len(names)} maps: {folder}"),
                )

        browse(self._window, "Export the uncertainty maps", QFileDialog.FileMode.Directory, picked)

    def _ask_for_destination(self, snapshot: "ReviewExport") -> None:
        from uqviewer_app.window.exchange.send_sheet import SendSheet

        try:
            SendSheet(
                self._window, snapshot, open_site(), self._session.model.settings, self.writing
            )
        except UQViewerError as error:
            self._complain(str(error))

    def _complain(self, message: str) -> None:
        self._note("")
        self._session.refuse("Nothing was exported", message)


def _completed(path: Path, chosen: Format) -> tuple[Path, Format]:
    """A name that says its format outweighs the dialog's list; any other gets an ending."""
    name = path.name.lower()
    if name.endswith(NIFTI_ENDINGS):
        return path, Format.NIFTI
    if name.endswith(".dcm"):
        said = re.search(r"(?<![a-z])(seg|rtstruct)\.dcm$", name)
        return path, Format(said[1]) if said else Format.of(
            path
        ) if chosen is Format.NIFTI else chosen
    return path.with_name(f"{path.name}.{chosen.file_name.partition('.')[2]}"), chosen
