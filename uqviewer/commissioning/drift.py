"""Control charts over stored reviews: has the model's doubt, or the work of correcting, moved?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from uqviewer.imaging.arrays import Array
from uqviewer.review.summary import ReviewSummary

#: This many reviews set the limits, against which the later ones are judged.
BASELINE_REVIEWS = 20
#: So many in a row on one side of the centre are a shift.
RUN_LENGTH = 9
# The mean gap between two normal values, in standard deviations.
MEAN_RANGE = 1.128
SIGMAS = 3


@dataclass(frozen=True)
class Quantity:
    title: str
    #: None where a review says nothing about it.
    read: Callable[[ReviewSummary], float | None]
    #: Added before taking logarithms: the size of a change that hardly matters.
    slight: float


def _when_approved(
    read: Callable[[ReviewSummary], float],
) -> Callable[[ReviewSummary], float | None]:
    """An unfinished review would look quick and lightly edited."""
    return lambda review: read(review) if review.approved else None


QUANTITIES = (
    Quantity("Mutual information where undecided, nats", lambda r: r.undecided_mi, 0.001),
    Quantity(
        "Volume changed, ml",
        _when_approved(lambda r: sum(each.changed_ml for each in r.model_structures.values())),
        1.0,
    ),
    Quantity(
        "Added path length, mm",
        _when_approved(
            lambda r: sum(each.added_path_length_mm for each in r.model_structures.values())
        ),
        50.0,
    ),
    Quantity("Review time, minutes", _when_approved(lambda r: r.review_seconds / 60), 0.25),
)


@dataclass(frozen=True, eq=False)
class ControlChart:
    """Shewhart's chart of single values, on a log scale because all of them are skewed."""

    title: str
    reviews: Sequence[ReviewSummary]
    values: Array
    #: The lower limit, the centre and the upper limit; none until the baseline is complete.
    lines: tuple[float, ...]
    #: For each review, what is amiss, or "".
    signals: Sequence[str]


def control_charts(reviews: Sequence[ReviewSummary], model_sha256: str) -> list[ControlChart]:
    """Oldest first, for real scans and one set of weights."""
    own = [each for each in reviews if each.model_sha256 == model_sha256 and not each.synthetic]
    own.sort(key=lambda review: review.started)
    return [_chart(quantity, own) for quantity in QUANTITIES]


def _chart(quantity: Quantity, reviews: Sequence[ReviewSummary]) -> ControlChart:
    reviews = [review for review in reviews if quantity.read(review) is not None]
    values = np.array(list(map(quantity.read, reviews)), float)
    if len(values) < BASELINE_REVIEWS:
        return ControlChart(quantity.title, reviews, values, (), [""] * len(values))
    logs = np.log(values + quantity.slight)
    baseline = logs[:BASELINE_REVIEWS]
    # A baseline of equal values, such as no edits at all, must still leave room for a slight one.
    reach = max(SIGMAS * np.abs(np.diff(baseline)).mean() / MEAN_RANGE, 0.1)
    lines = np.exp(baseline.mean() + np.array([-reach, 0, reach])) - quantity.slight
    offsets = np.round(logs - baseline.mean(), 9)
    signals = [_signal(offsets[: n + 1], reach) for n in range(len(offsets))]
    return ControlChart(quantity.title, reviews, values, tuple(lines.clip(0).tolist()), signals)


def _signal(offsets: Array, reach: float) -> str:
    """For the last of them."""
    side = "above" if offsets[-1] > 0 else "below"
    if abs(offsets[-1]) > reach:
        return f"{side} the limit"
    run = offsets[BASELINE_REVIEWS:][-RUN_LENGTH:]
    if len(run) == RUN_LENGTH and (run * offsets[-1] > 0).all():
        return f"{RUN_LENGTH} in a row {side} the centre"
    return ""
