"""Looking at one scan of an evaluation. It is no review, and nothing is stored."""

from typing import NamedTuple

from uqviewer.commissioning.cache import read_contours
from uqviewer.commissioning.cohort import fingerprint_of
from uqviewer.commissioning.summaries import Evaluation, ScanSummary
from uqviewer.errors import UQViewerError
from uqviewer.formats.study import open_study
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Scan


class EvaluatedScan(NamedTuple):
    scan: Scan
    #: Both are numbered as the model's structures.
    drawn: Labels
    reference: Labels


def open_evaluated(evaluation: Evaluation, summary: ScanSummary) -> EvaluatedScan:
    """The run of a corrupted copy opens as the scan that it was made from."""
    plain = (
        each
        for each in evaluation.scans
        if each.contours and (each.number, each.name) == (summary.number, summary.name)
    )
    found = next(plain, summary)
    if not (found.image and found.contours):
        raise UQViewerError(
            "These results were made on another computer or by an earlier release, so their "
            "contours are not here; evaluate the cases again."
        )
    drawn, reference, fingerprint = read_contours(found.contours)
    scan = open_study(found.image).find(found.series).load()
    if fingerprint_of(scan) != fingerprint:
        raise UQViewerError(
            f"{found.image} no longer holds the scan that was evaluated; evaluate the cases again."
        )
    return EvaluatedScan(scan, drawn, reference)
