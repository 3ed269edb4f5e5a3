"""Exporting a review: what may be exported, what it says of itself, and what the user is told."""

from dataclasses import dataclass, replace
from pathlib import Path

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.rtstruct_out import tilt_remark
from uqviewer.formats.contours.transverse import export_transverse, write_transverse
from uqviewer.formats.kinds import Format
from uqviewer.imaging.scan import Scan
from uqviewer.network_settings import Destination
from uqviewer.networks.settings import ModelSettings
from uqviewer.review.export import Export
from uqviewer.review.record import ReviewRecord
from uqviewer.settings import Site
from uqviewer.triage.provenance import Provenance
from uqviewer.triage.verdict import Level, Verdict
from uqviewer.workflows.configuration import require_site_fits

LOST_VERDICT = Verdict(Level.CAUTION, ("The model's verdict on this scan is not available.",))


def export_obstacle(record: ReviewRecord | None) -> str:
    """Why there is nothing to export, or ""."""
    if record and (record.review.has_model or record.review.can_undo):
        return ""
    return "There are no contours yet; run the model, or draw some."


def is_resampled_for(destination: Destination, scan: Scan, kind: Format = Format.RTSTRUCT) -> bool:
    return destination.transverse and kind is Format.RTSTRUCT and bool(tilt_remark(scan))


@dataclass(frozen=True)
class ReviewExport:
    """A review as it stood when the user asked. Only `mark_done` needs the review's thread."""

    export: Export
    model: ModelSettings
    record: ReviewRecord
    revision: object

    @classmethod
    def of(cls, record: ReviewRecord, model_in_use: ModelSettings) -> "ReviewExport":
        if obstacle := export_obstacle(record):
            raise UQViewerError(obstacle)
        review, prediction = record.review, record.prediction
        model, verdict, provenance = (
            model_in_use.changed(structures=record.model_structures),
            None,
            "",
        )
        if prediction and record.assessment:
            model, verdict = prediction.model, record.assessment.verdict
            provenance = Provenance.of(model, record.profile).text
        elif review.has_model:
            # The store kept the contours alone, and they may have been out of distribution.
            model, verdict = model.changed(name="unrecorded"), LOST_VERDICT
        export, revision = Export.of_review(record.scan, review, model, verdict, provenance)
        return cls(export, model, record, revision)

    def save(self, path: Path, kind: Format, site: Site, overwrite: bool = False) -> list[str]:
        """Returns sentences for the user. The first says what was written, and in what state."""
        require_site_fits(site, self.model)
        notes = self.export.save(path, kind, site, overwrite)
        return [f"{self.outcome('Exported')}: {path}", *notes]

    def save_transverse(self, folder: Path, site: Site) -> list[str]:
        """As `save`, into a folder, with the scan and the contours resampled to transverse."""
        require_site_fits(site, self.model)
        export = self.export
        notes = export_transverse(folder, export.scan, export.layers(site), export.remarks)
        return [f"{self.unapproved().outcome('Exported')}: {folder}", *notes]

    def write_transverse(self, folder: Path, site: Site) -> list[str]:
        """Into a new or empty folder that the caller has staged. Returns notes for the user."""
        export = self.export
        return write_transverse(folder, export.scan, export.layers(site), export.remarks)

    def unapproved(self) -> "ReviewExport":
        """As a resampled export leaves, since nobody has approved its voxels."""
        remarks = self.export.remarks._replace(approval=None)
        return replace(self, export=replace(self.export, remarks=remarks))

    def outcome(self, verb: str) -> str:
        """Such as "Exported as approved" or "Sent UNAPPROVED and OUT OF DISTRIBUTION"."""
        words = [each.upper() for each in self.export.cautions]
        if self.export.remarks.approval:
            words.insert(0, "as approved")
        return f"{verb} {' and '.join(words)}"

    def mark_done(self) -> None:
        self.record.review.mark_exported(self.revision)
