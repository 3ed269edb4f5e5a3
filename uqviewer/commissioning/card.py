"""The model card."""

from collections.abc import Sequence
from importlib.resources import files
from string import Template

import numpy as np

from uqviewer.commissioning.scoring import BAD_SLICE_DICE, CaseScore
from uqviewer.networks.settings import ModelSettings
from uqviewer.training.recipe import Recipe
from uqviewer.triage.profile import Profile


def model_card(
    model: ModelSettings,
    recipe: Recipe,
    profile: Profile,
    training_scans: int,
    validation: Sequence[CaseScore],
) -> str:
    dice = np.array([score.dice for score in validation])
    slice_dice = np.hstack([score.slice_dice for score in validation])
    slice_scores = np.hstack([score.slice_scores for score in validation])
    rows = []
    for n, structure in enumerate(model.structures):
        flagged = slice_scores[n] > profile.structures[structure.name].slice_threshold
        bad, good = slice_dice[n] < BAD_SLICE_DICE, slice_dice[n] >= BAD_SLICE_DICE
        rows.append(
            f"| {n + 1} | {structure.name} | {np.nanmean(dice[:, n]):.3f} "
            f"| {np.nanmin(dice[:, n]):.3f} | {flagged[bad].sum()} of {bad.sum()} "
            f"| {flagged[good].sum()} of {good.sum()} |"
        )
    template = files("uqviewer_resources").joinpath("model-card.md").read_text(encoding="utf-8")
    return Template(template).substitute(
        name=model.name,
        images=f"{model.input.contrast} {model.input.modality}",
        sha256=model.weights_sha256,
        slices=len(model.input.context_mm),
        pixel_mm=model.input.pixel_mm,
        stages=len(model.network.decoder_widths) - 1,
        dropout=", ".join(map(str, model.network.dropout)),
        start=recipe.fitting.pretrained_encoder or "random weights",
        steps=f"{recipe.fitting.steps:,}",
        batch_size=recipe.fitting.batch_size,
        training_scans=training_scans,
        validation_scans=len(validation),
        bad_dice=BAD_SLICE_DICE,
        rows="\n".join(rows),
        notes=recipe.card_notes.strip(),
    )
