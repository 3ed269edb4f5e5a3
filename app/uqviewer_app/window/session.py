"""The open scan and everything known about it. Widgets change it and redraw from its signals."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PySide6.QtCore import QObject, Signal

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Floats, Labels
from uqviewer.imaging.counting import counted
from uqviewer.imaging.masks import BoxedMask, masks_of
from uqviewer.imaging.planes import TRANSVERSE
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ModelStructures, Role, Structure
from uqviewer.inference.prediction import Prediction
from uqviewer.networks.folder import Model
from uqviewer.review.comparison import Comparison, compare
from uqviewer.review.membership import adopt
from uqviewer.review.record import ReviewRecord, review_key
from uqviewer.review.review import Review
from uqviewer.review.store.store import Store
from uqviewer.settings import open_site
from uqviewer.triage.assessment import Assessment
from uqviewer.triage.band import has_band
from uqviewer.triage.findings.finding import Finding
from uqviewer.triage.profile import Profile
from uqviewer.workflows.reviewing import new_record
from uqviewer_app.window.autosave import Autosave
from uqviewer_app.window.model_run import ModelRun
from uqviewer_app.window.state import PLACE_FIELDS, Overlay, Run, View
from uqviewer_app.window.widgets import TEXT

WINDOW_PERCENTILES = (0.5, 98.0)
# What the pointer changes in passing. Anything else ends a stroke.
COSMETIC = {"row", "column", "levels", "opacity"}

Outcome = TypeVar("Outcome")


class Postponed(NamedTuple):
    """A finished gesture that waits to see whether a second click follows."""

    apply: Callable[[], object]


class Session(QObject):
    scan_changed = Signal()
    model_changed = Signal()
    #: The run's state or progress changed.
    run_changed = Signal()
    #: The View or a threshold changed.
    display_changed = Signal()
    #: The contours, the prediction or anything else of the review changed, and is being saved.
    review_changed = Signal()
    #: There are other contours to compare with, or no longer.
    compared = Signal()
    #: The user chose a map.
    overlay_chosen = Signal()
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
        #: It shows whenever it can. Until then, the View holds another.
        self.chosen_overlay = self.view.overlay
        #: Whether the last edit stopped at a locked or approved structure.
        self.was_blocked = False
        self.record: ReviewRecord | None = None
        self.comparison: Comparison | None = None
        #: Whatever is drawing just now. It must stop when this is no longer itself.
        self.gesture: object | None = None
        self.autosave = Autosave(self, self.store)
        self.runner = ModelRun(self, model, device)
        #: By label value: the model's quick first contours, which are only ever drawn.
        self.provisional: dict[int, BoxedMask] = {}
        self.runner.provisional_changed.connect(self._take_provisional)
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
        """The model's. The whole set is `review.structures`."""
        return self.record.model_structures if self.record else self.model.settings.structures

    @property
    def structure(self) -> Structure | None:
        """The chosen one, which the tools edit."""
        return self.review.structures.get(self.view.structure_id) if self.review else None

    @property
    def colour(self) -> str:
        return self.colour_of(self.view.structure_id)

    def colour_of(self, structure_id: int) -> str:
        structure = self.review.structures.get(structure_id) if self.review else None
        return structure.colour if structure else TEXT

    @property
    def label(self) -> int | None:
        """The chosen structure's label value, if the model has one for it."""
        return self.structure.id if self.structure and self.structure.is_of_model else None

    @property
    def shown_label(self) -> int | None:
        """Whose maps and flags are on show. None stands for all of the model's structures."""
        return None if self.view.all_structures else self.label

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

    def new_record(self, scan: Scan) -> ReviewRecord:
        """Any thread may call this. Raises UQViewerError if the site settings cannot be used."""
        return new_record(scan, self.model.settings, self.model_profile, open_site())

    def open(self, scan: Scan, key: str | None = None) -> bool:
        """With its stored review, if there is one. Returns whether the scan is now open.

        `key` says which review, where models with different structures have each made one.
        """
        self.end_stroke()
        try:
            record = self.autosave.take(self.new_record(scan), key)
        except UQViewerError as error:
            self.refuse("Cannot open this", str(error))
            return False
        if record is self.record:
            # The same image, perhaps from another file, which exports must now refer to.
            self.scan_changed.emit()
            self._changed()
            return True
        self.record = record
        self.comparison = None
        slices, rows, columns = scan.grid.shape
        self.view = replace(
            self.view,
            slice_index=slices // 2,
            row=rows // 2,
            column=columns // 2,
            structure_id=0,
            large_axis=TRANSVERSE,
            overlays_hidden=False,
            levels=usual_levels(scan.voxels),
        )
        self._keep_overlay_possible()
        self.runner.stop(Run.FINISHED if record.prediction else Run.NOT_STARTED)
        if not (self.is_up_to_date or record.has_work):
            self.start_run()
        self.scan_changed.emit()
        self.compared.emit()
        self._changed()
        if record.has_work:
            self.note("Your review of this scan has been restored.")
        return True

    def close_scan(self) -> None:
        self.end_stroke()
        self.autosave.release()
        self.record = self.comparison = None
        self.runner.stop(None)
        self.scan_changed.emit()
        self.compared.emit()
        self._changed()

    def close(self) -> None:
        self.end_stroke()
        self.autosave.close()
        self.runner.close()

    def start_run(self) -> None:
        if self.scan and not self._fits(self.model):
            self._open_own_review(self.scan)
        elif self.scan:
            self.runner.start(self.scan)

    def _fits(self, model: Model) -> bool:
        ours, theirs = self.structures, model.settings.structures
        return [each.name for each in ours] == [each.name for each in theirs]

    def _open_own_review(self, scan: Scan) -> None:
        """A prediction is never laid on the review of a model with other structures."""
        self.open(scan, review_key(scan, (each.name for each in self.model.settings.structures)))

    def cancel_run(self) -> None:
        if self.run is Run.RUNNING:
            self.runner.stop(Run.FINISHED if self.prediction else Run.CANCELLED)

    def use_model(self, model: Model, profile: Profile) -> None:
        """A model with other structures has a review of its own."""
        scan, same_structures = self.scan, self._fits(model)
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
            self._open_own_review(scan)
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
        self._keep_overlay_possible()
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
            sizes = dict(zip(PLACE_FIELDS, self.scan.grid.shape, strict=True))
            self.show(**{k: min(max(round(v), 0), sizes[k] - 1) for k, v in place.items()})

    def go_to_slice(self, index: int | None) -> None:
        if index is not None:
            self.go_to(slice_index=index)

    def step_plane(self, axis: int, steps: int) -> None:
        self.go_to(**{PLACE_FIELDS[axis]: self.view.place[axis] + steps})

    def toggle_hidden(self, structure_id: int) -> None:
        if self.review:
            self.set_hidden(self.review.hidden ^ {structure_id})

    def set_hidden(self, structure_ids: set[int]) -> None:
        self.end_stroke()
        if self.review:
            self.review.hidden = structure_ids
            self._commit()

    def reset_levels(self) -> None:
        if self.scan:
            self.show(levels=usual_levels(self.scan.voxels))

    def choose_overlay(self, overlay: Overlay) -> None:
        if overlay is Overlay.BAND and not self.can_show(overlay):
            self.note("This profile has no calibrated band. P and M show the model's uncertainty.")
            return
        self.show(overlay=overlay, overlays_hidden=False)
        if overlay is not Overlay.ERROR:
            self.chosen_overlay = overlay
            self.overlay_chosen.emit()

    def can_show(self, overlay: Overlay) -> bool:
        if overlay is Overlay.BAND:
            return any(has_band(self.profile, name) for name in self.profile.structures)
        if overlay in (Overlay.ALEATORIC, Overlay.TOTAL):
            return bool(self.prediction and self.prediction.maps.has_variance)
        return bool(self.comparison if overlay is Overlay.ERROR else self.scan)

    def change_or_raise(self, work: Callable[[ReviewRecord], Outcome]) -> Outcome:
        """The one path by which the window changes a review: do it, save it, redraw."""
        self.end_stroke()
        if not (record := self.record):
            raise UQViewerError("No scan is open; open one first.")
        # Nobody should change a contour that they cannot see.
        self.show(overlays_hidden=False)
        try:
            outcome = work(record)
            self._finish_edit(record.review)
        finally:
            record.review.abandon_edit()
            self._commit()
        return outcome

    def change(self, work: Callable[[ReviewRecord], object], if_idle: str = "") -> bool:
        """As `change_or_raise`, with a refusal as a remark. Returns whether it was carried out.

        If `work` returns False, `if_idle` is said.
        """
        try:
            done = self.change_or_raise(work) is not False
        except UQViewerError as error:
            done, if_idle = False, str(error)
        if not done and if_idle:
            self.note(if_idle)
        return done

    def edit(self, work: Callable[[Review], object], if_idle: str = "") -> bool:
        return self.change(lambda record: work(record.review), if_idle)

    def end_stroke(self) -> None:
        gesture, self.gesture = self.gesture, None
        if isinstance(gesture, Postponed):
            gesture.apply()
        elif gesture and self.review:
            try:
                self._finish_edit(self.review)
            except UQViewerError as error:
                self.note(str(error))
            self._commit()

    def abandon_stroke(self) -> None:
        gesture, self.gesture = self.gesture, None
        if gesture and self.review:
            self.review.abandon_edit()
            self._changed()

    def set_reference(
        self, labels: Labels, name: str, structures: Sequence[Structure] = ()
    ) -> None:
        """Compare with contours on the scan's grid. `structures` is the set that they come from."""
        if self.review:
            self.compare_with(compare(self.review, labels, name, structures))

    def compare_with(self, comparison: Comparison) -> None:
        self.end_stroke()
        self.comparison = comparison
        self.compared.emit()
        self.display_changed.emit()

    def stop_comparing(self) -> None:
        self.comparison = None
        self._keep_overlay_possible()
        self.compared.emit()
        self.display_changed.emit()

    def adopt(self, structures: Sequence[Structure], name: str) -> list[str]:
        """One undo step. Returns notes, and raises UQViewerError if there is nothing to adopt."""
        notes = self.change_or_raise(lambda record: adopt(record.review, structures))
        self.note(
            f"Took {counted(len(structures), 'structure')} from {name}. Undo takes that back."
        )
        return notes

    def _take_prediction(self, prediction: Prediction, doubts: list[Finding]) -> None:
        self.end_stroke()
        if self.record:
            self.record.take_prediction(prediction, self.model_profile, doubts)
            self._keep_overlay_possible()
            self._commit()

    def _keep_overlay_possible(self) -> None:
        errors = [Overlay.ERROR] * (self.view.overlay is Overlay.ERROR)
        possible = filter(self.can_show, (*errors, self.chosen_overlay, Overlay.BAND))
        self.view = replace(self.view, overlay=next(possible, Overlay.ENTROPY))

    @staticmethod
    def _first_choice(review: Review) -> int:
        targets = (each.id for each in review.structures.values() if each.role is Role.TARGET)
        return next(targets, next(iter(review.structures), 0))

    def _finish_edit(self, review: Review) -> None:
        """A stroke stops at a locked or approved structure, and the user must hear of that."""
        review.finish_edit()
        blocked, review.blocked_by = review.blocked_by, set()
        self.was_blocked = bool(blocked)
        if names := " and ".join(review.structures[each].name for each in sorted(blocked)):
            self.note(f"The edit stopped at {names}, which is locked or approved.")

    def _commit(self) -> None:
        if self.record:
            self.record.note_action(time.monotonic())
        self.autosave.save()
        self._changed()

    def _take_provisional(self) -> None:
        labels = self.runner.provisional
        self.provisional = {} if labels is None or self.prediction else masks_of(labels)

    def _changed(self) -> None:
        if self.review and not self.structure:
            self.view = replace(self.view, structure_id=self._first_choice(self.review))
        self.review_changed.emit()
        self.display_changed.emit()


def usual_levels(volume: Floats) -> tuple[float, float]:
    voxels = volume.ravel()
    # An odd stride does not keep to the same few columns.
    sample = voxels[:: len(voxels) // 100_000 | 1].astype(float)
    darkest, brightest = WINDOW_PERCENTILES
    # The air round the patient may fill most of a planning scan.
    body = sample[sample >= min(sample.mean(), sample.max())]
    low, high = float(np.percentile(sample, darkest)), float(np.percentile(body, brightest))
    return low, high if high > low else low + max(1.0, abs(low))
