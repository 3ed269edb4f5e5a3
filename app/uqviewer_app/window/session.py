"""The open scan and everything known about it. Widgets change it and redraw from its signals."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Signal

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ModelStructures
from uqviewer.inference.prediction import Prediction
from uqviewer.networks.folder import Model
from uqviewer.review.adoption import adopt
from uqviewer.review.comparison import Comparison, compare
from uqviewer.review.record import ReviewRecord
from uqviewer.review.review import Review
from uqviewer.review.store.database import OpenElsewhere
from uqviewer.review.store.store import Store
from uqviewer.triage.assessment import Assessment
from uqviewer.triage.findings.finding import Finding
from uqviewer.triage.profile import Profile
from uqviewer.triage.slices import next_flagged
from uqviewer_app.window.autosave import Autosave
from uqviewer_app.window.model_run import ModelRun
from uqviewer_app.window.state import Overlay, Run, View

WINDOW_PERCENTILES = (0.5, 98.0)
# What the pointer changes in passing. Anything else ends a stroke.
COSMETIC = {"row", "column", "levels", "opacity"}


class Session(QObject):
    scan_changed = Signal()
    model_changed = Signal()
    #: The run's state or progress changed.
    run_changed = Signal()
    #: The View or a threshold changed.
    display_changed = Signal()
    #: The contours, the prediction or anything else of the review changed, and has been saved.
    review_changed = Signal()
    #: There are other contours to compare with, or no longer.
    compared = Signal()
    #: A passing remark.
    noted = Signal(str)
    #: A title and a message that must be read.
    refused = Signal(str, str)

    def __init__(
        self, model: Model, profile: Profile, device: str, store: Store | None = None
    ) -> None:
        super().__init__()
        #: What new runs use. A reopened review may hold another model's prediction.
        self.model, self.model_profile, self.device = model, profile, device
        self.store = store or Store()
        self.view = View()
        self.record: ReviewRecord | None = None
        self.comparison: Comparison | None = None
        #: Whatever is drawing just now. It must stop when this is no longer itself.
        self.gesture: object | None = None
        self.autosave = Autosave(self, self.store)
        self.runner = ModelRun(self, model, device)
        self.runner.changed.connect(self.run_changed)
        self.runner.finished.connect(self._take_prediction)

    @property
    def scan(self) -> Scan | None:
        return self.record.scan if self.record else None

    @property
    def review(self) -> Review | None:
        return self.record.review if self.record else None

    @property
    def prediction(self) -> Prediction | None:
        return self.record.prediction if self.record else None

    @property
    def assessment(self) -> Assessment | None:
        return self.record.assessment if self.record else None

    @property
    def profile(self) -> Profile:
        return self.record.profile if self.record else self.model_profile

    @property
    def run(self) -> Run | None:
        return self.runner.state

    @property
    def structures(self) -> ModelStructures:
        return self.record.structures if self.record else self.model.settings.structures

    @property
    def structure_name(self) -> str:
        return self.structures[self.view.label - 1].name

    @property
    def edits_at_risk(self) -> bool:
        """Whether some work is neither in the store nor in an export."""
        return bool(self.autosave.problem and self.review and self.review.has_unexported_edits)

    @property
    def work_at_risk(self) -> bool:
        return self.edits_at_risk

    @property
    def is_up_to_date(self) -> bool:
        """Whether the prediction is that of the chosen model."""
        weights = self.model.settings.weights_sha256
        return bool(self.prediction and self.prediction.model.weights_sha256 == weights)

    def note(self, text: str) -> None:
        """Make a passing remark. One that ends in an ellipsis stays until the next."""
        self.noted.emit(text)

    def refuse(self, title: str, text: str) -> None:
        """Show a message that must be read."""
        self.refused.emit(title, text)

    def open(self, scan: Scan) -> bool:
        """With its stored review, if there is one. Returns whether the scan is now open."""
        self.end_stroke()
        record = ReviewRecord(scan, self.model.settings.structures, self.model_profile)
        if self.record and self.record.key == record.key:
            # The same image, perhaps from another file, which exports must now refer to.
            self.record.scan = scan
            self.scan_changed.emit()
            self._changed()
            return True
        try:
            self.record = record = self.autosave.take(record)
        except OpenElsewhere as error:
            self.refused.emit("Cannot open this", str(error))
            return False
        self.comparison = None
        slices, rows, columns = scan.grid.shape
        self.view = replace(
            self.view,
            slice_index=slices // 2,
            row=rows // 2,
            column=columns // 2,
            label=1,
            overlays_hidden=False,
            levels=_usual_levels(scan),
        )
        self._keep_overlay_possible()
        self.runner.stop(Run.FINISHED if record.prediction else Run.NOT_STARTED)
        if not (self.is_up_to_date or record.has_work):
            self.start_run()
        self.scan_changed.emit()
        self.compared.emit()
        self._changed()
        if record.has_work:
            self.noted.emit("Your review of this scan has been restored.")
        return True

    def close_scan(self) -> None:
        self.end_stroke()
        self.autosave.release()
        self.record = self.comparison = None
        self.view = replace(self.view, label=1)
        self.runner.stop(None)
        self.scan_changed.emit()
        self.compared.emit()
        self._changed()

    def close(self) -> None:
        self.end_stroke()
        self.autosave.close()
        self.runner.close()

    def start_run(self) -> None:
        if self.scan:
            self.runner.start(self.scan)

    def cancel_run(self) -> None:
        if self.run is Run.RUNNING:
            self.runner.stop(Run.FINISHED if self.prediction else Run.CANCELLED)

    def use_model(self, model: Model, profile: Profile) -> None:
        """A model with other structures has a review of its own."""
        scan, same_structures = self.scan, model.settings.structures == self.structures
        self.cancel_run()
        if self.record and model.settings.input.companions != self.model.settings.input.companions:
            # The last model's further contrasts must not be read as this one's.
            scan = self.record.scan = replace(self.record.scan, companions=())
        if not same_structures:
            self.close_scan()
        self.model, self.model_profile = model, profile
        self.runner.use_model(model)
        self.model_changed.emit()
        if scan and not same_structures:
            self.open(scan)
        elif self.is_up_to_date:
            self.use_profile(profile)
        elif self.record and not self.record.has_work:
            self.start_run()
        self.run_changed.emit()

    def use_profile(self, profile: Profile) -> None:
        """Make it the default, for this scan and the next."""
        profile.require_model(self.model.settings)
        self.model_profile = profile
        if self.record and (self.is_up_to_date or not self.prediction):
            self.record.default_profile = profile
            self.record.set_profile(profile)
        self.run_changed.emit()
        self._changed()

    def set_profile(self, profile: Profile) -> None:
        """Move thresholds, for this scan only."""
        if self.record:
            self.record.set_profile(profile)
            self.autosave.save_soon()
            self.display_changed.emit()

    def show(self, **changes: Any) -> None:
        """Change fields of the View."""
        changed = {name for name, value in changes.items() if getattr(self.view, name) != value}
        if changed - COSMETIC:
            # A stroke that carried on across slices or tools would draw what nobody meant.
            self.end_stroke()
        if changed:
            self.view = replace(self.view, **changes)
            if self.record:
                self.record.note_action(time.monotonic())
            self.display_changed.emit()

    def go_to(self, **place: float) -> None:
        """Any of slice_index, row and column, kept within the scan."""
        if self.scan:
            sizes = dict(zip(("slice_index", "row", "column"), self.scan.grid.shape, strict=True))
            self.show(**{k: min(max(round(v), 0), sizes[k] - 1) for k, v in place.items()})

    def go_to_slice(self, index: int | None) -> None:
        if index is not None:
            self.go_to(slice_index=index)

    def step_slice(self, step: int) -> None:
        self.go_to_slice(self.view.slice_index + step)

    def reset_levels(self) -> None:
        if self.scan:
            self.show(levels=_usual_levels(self.scan))

    def flagged_slices(self) -> list[int]:
        """Of the structures on show."""
        structures = self.assessment.structures if self.assessment else {}
        shown = [
            name for name in structures if self.view.all_structures or name == self.structure_name
        ]
        return sorted({index for name in shown for index in structures[name].flagged_slices})

    def step_flagged(self, step: int) -> None:
        self.go_to_slice(next_flagged(self.flagged_slices(), self.view.slice_index, step))

    def can_show(self, overlay: Overlay) -> bool:
        if overlay in (Overlay.ALEATORIC, Overlay.TOTAL):
            return bool(self.prediction and self.prediction.maps.has_variance)
        return bool(self.comparison if overlay is Overlay.ERROR else self.scan)

    def change(self, work: Callable[[ReviewRecord], object], if_idle: str = "") -> bool:
        """The one path by which the window changes a review: do it, save it, redraw.

        If `work` returns False, `if_idle` is said. Returns whether it was carried out.
        """
        self.end_stroke()
        if not self.record:
            return False
        # Nobody should change a contour that they cannot see.
        self.show(overlays_hidden=False)
        try:
            done = work(self.record) is not False
        except UQViewerError as error:
            self.record.review.abandon_edit()
            self._changed()
            self.noted.emit(str(error))
            return False
        self._commit()
        if not done and if_idle:
            self.noted.emit(if_idle)
        return done

    def end_stroke(self) -> None:
        gesture, self.gesture = self.gesture, None
        if gesture and self.review:
            self.review.finish_edit()
            self._commit()

    def set_reference(
        self, labels: Labels, name: str, grid: Grid | None = None, aligned: bool = False
    ) -> None:
        """Compare with these contours. They lie on `grid`, or else on the scan's."""
        self.end_stroke()
        if review := self.review:
            self.comparison = compare(review, labels, grid or review.grid, name, aligned)
            self.compared.emit()
            self.display_changed.emit()

    def stop_comparing(self) -> None:
        self.comparison = None
        self._keep_overlay_possible()
        self.compared.emit()
        self.display_changed.emit()

    def adopt(self, labels: Labels, name: str) -> None:
        """One undo step. Raises UQViewerError if there is nothing to adopt."""
        self.end_stroke()
        if self.review:
            adopt(self.review, labels)
            self.show(overlays_hidden=False)
            self._commit()
            self.noted.emit(f"Adopted {name}. Undo takes it back.")

    def _take_prediction(self, prediction: Prediction, doubts: list[Finding]) -> None:
        self.end_stroke()
        if self.record:
            self.record.take_prediction(prediction, self.model_profile, doubts)
            self._keep_overlay_possible()
            self._commit()

    def _keep_overlay_possible(self) -> None:
        if not self.can_show(self.view.overlay):
            self.view = replace(self.view, overlay=View.overlay)

    def _commit(self) -> None:
        if self.record:
            self.record.note_action(time.monotonic())
        self.autosave.save()
        self._changed()

    def _changed(self) -> None:
        self.review_changed.emit()
        self.display_changed.emit()


def _usual_levels(scan: Scan) -> tuple[float, float]:
    voxels = scan.voxels.ravel()
    # An odd stride does not keep to the same few columns.
    sample = voxels[:: len(voxels) // 100_000 | 1].astype(float)
    darkest, brightest = WINDOW_PERCENTILES
    # The air round the patient may fill most of a planning scan.
    body = sample[sample >= min(sample.mean(), sample.max())]
    low, high = float(np.percentile(sample, darkest)), float(np.percentile(body, brightest))
    return low, high if high > low else low + max(1.0, abs(low))
