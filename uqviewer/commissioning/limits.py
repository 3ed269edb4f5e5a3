"""Setting a model's default profile from its validation scans."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

from uqviewer.commissioning.scoring import BAD_SLICE_DICE, CaseScore
from uqviewer.imaging.arrays import Array
from uqviewer.networks.settings import ModelSettings
from uqviewer.triage.profile import Profile, StructureLimits

# The share of usual scans that should stay under each limit.
CAUTION_COVERAGE = 0.95
OUT_OF_DISTRIBUTION_COVERAGE = 0.999
EXPECTED_DICE_COVERAGE = 0.99
GOOD_SLICES_UNFLAGGED = 0.85
# A volume is plausible from half the smallest labelled one to one and a half times the largest.
VOLUME_MARGINS = (0.5, 1.5)


def default_profile(
    model: ModelSettings, validation: Sequence[CaseScore], labelled_volumes_ml: Array
) -> Profile:
    """`labelled_volumes_ml` is (case, structure), from the reference labels."""
    disagreement = [score.undecided_mi for score in validation if score.undecided_mi]
    slice_dice = np.hstack([score.slice_dice for score in validation])
    slice_scores = np.hstack([score.slice_scores for score in validation])
    structures = {}
    for n, structure in enumerate(model.structures):
        losses = [1 - score.expected_dice[n] for score in validation if score.expected_dice[n]]
        volumes_ml = labelled_volumes_ml[:, n][labelled_volumes_ml[:, n] > 0]
        structures[structure.name] = StructureLimits(
            slice_threshold=round(_slice_threshold(slice_scores[n], slice_dice[n]), 3),
            min_expected_dice=round(max(0, 1 - upper_limit(losses, EXPECTED_DICE_COVERAGE)), 3),
            min_volume_ml=_three_digits(volumes_ml.min() * VOLUME_MARGINS[0]),
            max_volume_ml=_three_digits(volumes_ml.max() * VOLUME_MARGINS[1]),
        )
    return Profile(
        format_version=1,
        name=f"{model.name} default",
        model_sha256=model.weights_sha256,
        caution_mi=_three_digits(upper_limit(disagreement, CAUTION_COVERAGE)),
        out_of_distribution_mi=_three_digits(
            upper_limit(disagreement, OUT_OF_DISTRIBUTION_COVERAGE)
        ),
        structures=structures,
    )


def upper_limit(values: Sequence[float], coverage: float) -> float:
    """The value that a new scan stays under with this probability, if values are log-normal.

    This is a prediction bound, so it widens when there are few scans to go by.
    """
    logs, count = np.log(values), len(values)
    spread = logs.std(ddof=1) * math.sqrt(1 + 1 / count)
    return math.exp(logs.mean() + stats.t.ppf(coverage, count - 1) * spread)


def _slice_threshold(scores: Array, dice: Array) -> float:
    """Set by the good slices, which are many; a slice expected to be bad is always flagged."""
    good = scores[dice >= BAD_SLICE_DICE]
    by_workload = float(np.quantile(good, GOOD_SLICES_UNFLAGGED)) if good.size else 0.0
    return min(by_workload, 1 - BAD_SLICE_DICE)


def _three_digits(value: float) -> float:
    return float(f"{value:.3g}")
