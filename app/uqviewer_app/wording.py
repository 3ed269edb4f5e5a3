"""Words that the window, the record and the command line must say alike."""

from datetime import datetime
from typing import TYPE_CHECKING

from uqviewer.imaging.counting import counted
from uqviewer.inference.prediction import Prediction
from uqviewer.review.markers import markers_mm
from uqviewer.triage.assessment import Assessment
from uqviewer.triage.evidence import gather
from uqviewer.triage.verdict import Level

if TYPE_CHECKING:
    from uqviewer.imaging.grid import Grid
    from uqviewer.imaging.structures import Structure
    from uqviewer.review.approval import Approval, Signature
    from uqviewer.review.record import ReviewRecord

RESEARCH_USE = "For research use; not a medical device."
UNFLAGGED = "An unflagged slice can still be wrong: review every slice."
VERDICT_TITLES = {
    Level.IN_DISTRIBUTION: "In distribution",
    Level.CAUTION: "Caution: this scan is unusual for the model",
    Level.OUT_OF_DISTRIBUTION: "Out of distribution: do not rely on these contours or flags",
}
APPROVAL_LOCKS = "An approved structure is locked until its approval is withdrawn."
ORIGINS = {
    "model": "The model's, unedited",
    "edited": "The model's, edited",
    "manual": "Drawn by hand",
    "imported": "Imported",
    "carried": "Carried from a prior",
    "derived": "Derived",
}
FIGURE_HEADINGS = ("Score", "This scan", "Caution", "Out of distribution")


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


def volume(structure: "Structure", grid: "Grid") -> str:
    if structure.mask:
        return f"{structure.mask.count * grid.voxel_ml:.1f} ml"
    if markers := markers_mm(structure):
        return counted(len(markers), "line" if max(map(len, markers)) > 1 else "point")
    # Such as a contour that lies outside this scan.
    return "no voxels" if structure.is_as_imported else "empty"


def signer(signature: "Signature") -> str:
    return signature.reviewer + f" (login {signature.login})" * bool(signature.login)


def approval(given: "Approval") -> str:
    if not given.is_complete:
        return f"Signed by {given.reviewer}; awaits a second signer"
    return f"Approved by {given.reviewer}" + (
        f" and {given.second.reviewer}" if given.second else ""
    )


def structure_state(record: "ReviewRecord", structure: "Structure") -> str:
    """One line on who approved it, or else on where it came from."""
    if given := record.review.approvals.get(structure.id):
        return approval(given)
    if structure.recipe:
        return structure.recipe.text
    origin = record.review.origin(structure.id)
    parts = [ORIGINS[origin] if structure.mask or structure.is_as_imported else "No contour"]
    if origin == "model" and record.assessment:
        assessed = record.assessment.structures[record.model_structures[structure.id - 1].name]
        if assessed.volume_range_ml:
            parts.append("90% range {:.1f} to {:.1f} ml".format(*assessed.volume_range_ml))
    return " · ".join([*parts, *["required"] * structure.required])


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
