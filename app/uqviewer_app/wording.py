"""Words that the window, the record and the command line must say alike."""

from datetime import datetime
from typing import TYPE_CHECKING

from uqviewer.inference.prediction import Prediction
from uqviewer.triage.assessment import Assessment
from uqviewer.triage.evidence import gather
from uqviewer.triage.verdict import Level

if TYPE_CHECKING:
    from uqviewer.review.summary import ReviewSummary

RESEARCH_USE = "For research use; not a medical device."
UNFLAGGED = "An unflagged slice can still be wrong: review every slice."
VERDICT_TITLES = {
    Level.IN_DISTRIBUTION: "In distribution",
    Level.CAUTION: "Caution: this scan is unusual for the model",
    Level.OUT_OF_DISTRIBUTION: "Out of distribution: do not rely on these contours or flags",
}
ORIGINS = {"model": "Unedited", "edited": "Edited", "manual": "Drawn or adopted"}
FIGURE_HEADINGS = ("Score", "This scan", "Caution", "Out of distribution")
REVIEW_HEADINGS = ("Patient", "ID", "Scan", "State", "Last changed")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M}"


def nats(value: float | None) -> str:
    return "none" if value is None else f"{value:.4f}"


def patient(name: str, id: str) -> str:
    return ", ".join(filter(None, dict.fromkeys((name, id)))) or "No patient name or ID"


def series(id: str, description: str) -> str:
    return " · ".join(filter(None, (id and f"Series {id}", description)))


def review_cells(summary: "ReviewSummary") -> list[str]:
    """Under REVIEW_HEADINGS."""
    scan = ", ".join(filter(None, (summary.acquired, summary.description)))
    cells = summary.patient_name, summary.patient_id, scan, summary.state, moment(summary.time)
    # A header may hold line breaks and terminal codes.
    return ["".join(c if c.isprintable() else " " for c in cell) for cell in cells]


def verdict_figures(prediction: Prediction, assessment: Assessment) -> list[tuple[str, ...]]:
    """Under FIGURE_HEADINGS."""
    profile, features = assessment.profile, gather(prediction).features
    limits = (
        f"above {nats(each)}" for each in (profile.caution_mi, profile.out_of_distribution_mi)
    )
    rows: list[tuple[str, ...]] = [
        ("Mutual information where undecided, nats", nats(prediction.undecided_mi), *limits),
        ("Mutual information, whole image, nats", f"{prediction.mean_mi:.5f}", "", ""),
    ]
    if profile.known_features and features:
        distances = profile.caution_distance, profile.out_of_distribution_distance
        distance = f"{profile.known_features.distance(features):.2f}"
        rows.append(("Feature distance", distance, *(f"above {each:.2f}" for each in distances)))
    for name, structure in assessment.structures.items():
        least = f"under {profile.structures[name].min_expected_dice:.3f}"
        rows.append((f"Expected Dice, {name}", f"{structure.expected_dice:.3f}", least, ""))
    return rows
