"""The open scan and everything known about it. Widgets change it and redraw from its signals."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Scan
from uqviewer.inference.messages import Finished, Progress, Reply
from uqviewer.inference.prediction import Prediction
from uqviewer.inference.worker import Worker
from uqviewer.networks.folder import Model
from uqviewer.review.adoption import adopt
from uqviewer.review.brush import Point, swept_voxels
from uqviewer.review.review import Review
from uqviewer.triage.assessment import Assessment, assess
from uqviewer.triage.profile import Profile
from uqviewer.triage.slices import next_flagged
from uqviewer_app.window.state import BRUSH_RANGE_MM, Run, Tool, View


class Session(QObject):
    scan_changed = Signal()
    #: The run's state or progress changed.
    run_changed = Signal()
    #: The view, the prediction or a threshold changed.
    display_changed = Signal()
    masks_changed = Signal()
    _replied = Signal(object)

    def __init__(self, model: Model, profile: Profile, device: str) -> None:
        super().__init__()
        self.model = model
        self.default_profile = self.profile = profile
        self.view = View()
        self.scan: Scan | None = None
        self.review: Review | None = None
        self.prediction: Prediction | None = None
        self.assessment: Assessment | None = None
        self.run: Run | None = None
        self.progress = 0.0
        self.failure = ""
        self.run_seconds = 0.0
        self.reference: tuple[Labels, str] | None = None
        self._stroke_end: Point | None = None
        self._replied.connect(self._take_reply, Qt.ConnectionType.QueuedConnection)
        self.worker = Worker(model, device, self._replied.emit)

    @property
    def structure_name(self) -> str:
        return self.model.settings.structures[self.view.label - 1].name

    @property
    def edits_at_risk(self) -> bool:
        return bool(self.review and self.review.has_unexported_edits)

    def set_reference(self, labels: Labels, name: str) -> None:
        self.reference = labels, name

    def adopt(self, labels: Labels, name: str) -> None:
        """One undo step. Raises UQViewerError if there is nothing to adopt."""
        self.end_stroke()
        if self.review:
            adopt(self.review, labels)
            self.masks_changed.emit()

    def open(self, scan: Scan) -> None:
        self.end_stroke()
        self.scan, self.review = scan, Review(scan.grid)
        self.prediction = self.assessment = None
        self.view = replace(self.view, slice_index=scan.grid.shape[0] // 2, overlays_hidden=False)
        self.start_run()
        self.scan_changed.emit()
        self.display_changed.emit()

    def start_run(self) -> None:
        if self.scan and not self.prediction:
            self.worker.submit(self.scan)
            self.run, self.progress = Run.RUNNING, 0.0
            self.run_changed.emit()

    def cancel_run(self) -> None:
        if self.run is Run.RUNNING:
            self.worker.submit(None)
            self.run = Run.CANCELLED
            self.run_changed.emit()

    def show(self, **changes: Any) -> None:
        """Change fields of the View."""
        view = replace(self.view, **changes)
        if view != self.view:
            # A stroke that carried on across slices or tools would draw what nobody meant.
            self.end_stroke()
            self.view = view
            self.display_changed.emit()

    def go_to_slice(self, index: int | None) -> None:
        if self.scan and index is not None:
            self.show(slice_index=min(max(index, 0), self.scan.grid.shape[0] - 1))

    def step_slice(self, step: int) -> None:
        self.go_to_slice(self.view.slice_index + step)

    def flagged_slices(self) -> list[int]:
        """Of the structures on show."""
        structures = self.assessment.structures if self.assessment else {}
        shown = [
            name for name in structures if self.view.all_structures or name == self.structure_name
        ]
        return sorted({index for name in shown for index in structures[name].flagged_slices})

    def step_flagged(self, step: int) -> None:
        self.go_to_slice(next_flagged(self.flagged_slices(), self.view.slice_index, step))

    def resize_brush(self, step_mm: int) -> None:
        smallest, largest = BRUSH_RANGE_MM
        self.show(brush_mm=min(max(self.view.brush_mm + step_mm, smallest), largest))

    def set_profile(self, profile: Profile) -> None:
        self.profile = profile
        self.assessment = assess(self.prediction, profile) if self.prediction else None
        self.display_changed.emit()

    def begin_stroke(self, point: Point) -> None:
        # Nobody should edit a mask that they cannot see.
        self.show(overlays_hidden=False)
        self._stroke_end = point
        self.extend_stroke(point)

    def extend_stroke(self, point: Point) -> None:
        review, view = self.review, self.view
        if review and self._stroke_end:
            voxels = swept_voxels(
                review.grid, view.slice_index, self._stroke_end, point, view.brush_mm
            )
            (review.erase if view.tool is Tool.ERASER else review.paint)(voxels, view.label)
            self._stroke_end = point
            self.masks_changed.emit()

    def end_stroke(self) -> None:
        self._stroke_end = None
        if self.review:
            self.review.finish_edit()

    def step_history(self, forward: bool) -> None:
        """Undo or redo, and show the slice on which it happened."""
        self.end_stroke()
        if self.review:
            edit = self.review.redo() if forward else self.review.undo()
            self.go_to_slice(min(edit.changed_slices, default=None) if edit else None)
            self.masks_changed.emit()

    def _take_reply(self, reply: Reply) -> None:
        if not (self.review and self.run is Run.RUNNING and self.worker.is_current(reply)):
            return
        if isinstance(reply, Progress):
            self.progress = reply.fraction
        elif isinstance(reply, Finished):
            self.run, self.prediction, self.run_seconds = (
                Run.FINISHED,
                reply.prediction,
                reply.seconds,
            )
            self.review.start_from(reply.prediction.labels)
            self.set_profile(self.profile)
        else:
            self.run, self.failure = Run.FAILED, reply.message
        self.run_changed.emit()
