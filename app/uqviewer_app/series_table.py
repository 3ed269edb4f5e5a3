"""A study's series as rows, for the command line and the window's chooser."""

from contextlib import suppress
from typing import Any

from uqviewer.formats.series import Series, Study
from uqviewer.imaging.counting import printable
from uqviewer.networks.settings import InputSettings
from uqviewer.selection.suitability import ChoiceNeeded, choose_series, misfit

HEADINGS = ("Series", "Description", "Patient", "Acquired", "Plane", "Size", "Fits the model")


def cells(series: Series, wanted: InputSettings) -> tuple[str, ...]:
    identity, reason = series.identity, misfit(series, wanted)
    size = f"{len(series.parts)} volumes" if series.parts else ""
    if series.grid:
        size = " × ".join(map(str, series.grid.shape[::-1]))
    return (
        series.id,
        identity.description,
        identity.patient_title,
        identity.acquired,
        series.plane,
        size,
        f"No. {reason}" if reason else "Yes",
    )


def as_text(study: Study, wanted: InputSettings) -> str:
    listed = (each for series in study.series for each in (series, *_mixed_parts(series)))
    rows = [HEADINGS, *(cells(series, wanted) for series in listed)]
    rows = [tuple(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _mixed_parts(series: Series) -> tuple[Series, ...]:
    """Volumes that differ in contrast, such as echoes, deserve a row each."""
    return series.parts if len({part.acquisition for part in series.parts}) > 1 else ()


def as_records(study: Study, wanted: InputSettings) -> list[dict[str, Any]]:
    chosen = None
    with suppress(ChoiceNeeded):
        chosen = choose_series(study, wanted)

    def record(series: Series) -> dict[str, Any]:
        reason = misfit(series, wanted)
        return {
            "id": series.id,
            "number": series.number,
            "description": series.identity.description,
            "patient_id": series.identity.patient_id,
            "uid": series.identity.series_uid,
            "acquired": series.identity.acquired,
            "modality": series.acquisition.modality,
            "contrast": series.acquisition.contrast,
            "plane": series.plane,
            "shape": series.grid and series.grid.shape,
            "spacing_mm": series.grid and series.grid.spacing_mm,
            "fits": reason is None,
            "reason": reason,
            "chosen": series is chosen,
            "volumes": [record(part) for part in series.parts],
        }

    return [record(series) for series in study.series]
