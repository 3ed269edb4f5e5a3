"""What each command does: call the engine, and print."""

import json
import os
import sys
from argparse import Namespace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from uqviewer.errors import UQViewerError


def open_window(options: Namespace) -> None:
    if not _has_display():
        raise UQViewerError(
            "There is no display to open the window on; use `uqviewer segment PATH --out DIR`."
        )
    from uqviewer_app.window.launch import run_window

    run_window(
        options.model,
        options.profile,
        options.device,
        lambda files: files.open_path(options.path, options.series) if options.path else None,
    )


def demo(options: Namespace) -> None:
    screenshot = options.screenshot
    if not _has_display() or os.environ.get("QT_QPA_PLATFORM") == "offscreen":
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        # Qt warns about each window feature that drawing without a screen lacks.
        os.environ.setdefault("QT_LOGGING_RULES", "default.warning=false")
        screenshot = screenshot or Path("demo.png")
    from uqviewer_app.window.launch import run_window

    run_window(
        options.model, options.profile, options.device, lambda files: files.open_demo(), screenshot
    )
    if screenshot:
        print(f"Saved a picture of the window as {screenshot}.")


def series(options: Namespace) -> None:
    from uqviewer.formats.study import open_study
    from uqviewer.networks.folder import open_model
    from uqviewer_app.series_table import as_records, as_text

    study, wanted = open_study(options.path), open_model(options.model).settings.input
    print(
        json.dumps(as_records(study, wanted), indent=2) if options.json else as_text(study, wanted)
    )


def segment(options: Namespace) -> None:
    from uqviewer import api
    from uqviewer.formats.output import refuse_existing
    from uqviewer.review.result import RESULT_FILES
    from uqviewer_app import wording

    if not options.overwrite:
        refuse_existing(options.out, RESULT_FILES)
    result = api.segment(
        options.path,
        series=options.series,
        model=options.model,
        profile=options.profile,
        passes=options.passes,
        seed=options.seed,
        device=options.device,
    )
    result.save(options.out, options.overwrite)
    verdict = result.assessment.verdict
    print(f"{wording.VERDICT_TITLES[verdict.level]}.", *verdict.reasons)
    for name, structure in result.assessment.structures.items():
        flagged, slices = len(structure.flagged_slices), len(structure.slice_scores)
        print(f"{name}: {structure.volume_ml:.1f} ml, {flagged} of {slices} slices flagged")
    print(wording.UNFLAGGED, wording.RESEARCH_USE)


def train(options: Namespace) -> None:
    if not (find_spec("monai") and find_spec("huggingface_hub")):
        raise UQViewerError('Training needs more libraries; run `pip install ".[train]"`.')
    from uqviewer.commissioning.build import build_model
    from uqviewer.networks.folder import DEFAULT_MODEL, RECIPE_FILE, shipped_models

    recipe = options.recipe or shipped_models() / DEFAULT_MODEL / RECIPE_FILE
    build_model(options.cases, recipe, options.out, options.device, partial(print, flush=True))


def _has_display() -> bool:
    names = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return not sys.platform.startswith("linux") or any(map(os.environ.get, names))
