"""What the software made of some reference scans once, and whether it still makes the same."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, Self
from zipfile import BadZipFile

import numpy as np
from pydantic import ValidationError

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError, os_reason
from uqviewer.formats.output import staged
from uqviewer.imaging.agreement import surface_metrics, volume_dice
from uqviewer.imaging.arrays import Array, Labels
from uqviewer.imaging.grid import Grid
from uqviewer.inference.prediction import Prediction
from uqviewer.triage.assessment import assess
from uqviewer.triage.profile import Profile
from uqviewer.triage.provenance import Provenance

# Other processors and number formats round differently. These leave room for that alone.
LEAST_DICE = 0.99
LEAST_SURFACE_DICE, SURFACE_MM = 0.99, 1.0
MOST_SLICE_SCORE_CHANGE = 0.02
MOST_MAP_CHANGE = 0.05
MOST_GRID_CHANGE_MM = 0.01
MAPS = ("entropy", "mutual_information")


class Outcome(Document):
    """The small figures of one scan's result."""

    grid: Grid
    verdict: str
    slice_scores: dict[str, tuple[float, ...]]
    flagged_slices: dict[str, tuple[int, ...]]


class Snapshot(NamedTuple):
    outcome: Outcome
    labels: Labels
    maps: dict[str, Array]

    @classmethod
    def of(cls, prediction: Prediction, profile: Profile) -> "Snapshot":
        assessment, maps = assess(prediction, profile), prediction.maps
        structures = assessment.structures.items()
        outcome = Outcome(
            grid=prediction.grid,
            verdict=assessment.verdict.level.value.replace("_", " "),
            slice_scores={name: each.slice_scores for name, each in structures},
            flagged_slices={name: each.flagged_slices for name, each in structures},
        )
        volumes = {name: maps.volume(getattr(maps, name)).astype(np.float16) for name in MAPS}
        return cls(outcome, prediction.labels, volumes)


class Comparison(NamedTuple):
    what: str
    found: str
    allowed: str
    passed: bool


def compare(old: Snapshot, new: Snapshot, profile: Profile) -> Iterator[Comparison]:
    before, after = old.outcome, new.outcome
    yield _same("Verdict", before.verdict, after.verdict)
    if not before.grid.matches(after.grid, MOST_GRID_CHANGE_MM):
        yield Comparison("Position and size of the image", "changed", "the same", False)
        return
    if list(before.slice_scores) != list(after.slice_scores):
        yield _same("Structures", *(", ".join(each.slice_scores) for each in (before, after)))
        return
    for label, name in enumerate(before.slice_scores, start=1):
        masks = old.labels == label, new.labels == label
        surfaces = surface_metrics(*masks, after.grid.spacing_mm, SURFACE_MM)
        for what, value, least in (
            ("Dice", volume_dice(*masks), LEAST_DICE),
            (f"surface Dice at {SURFACE_MM:g} mm", surfaces["surface_dice"], LEAST_SURFACE_DICE),
        ):
            # It is NaN where neither has the structure.
            value = 1.0 if np.isnan(value) else value
            yield Comparison(f"{name} {what}", f"{value:.4f}", f"{least:g} or more", value >= least)
        moved = set(before.flagged_slices[name]) ^ set(after.flagged_slices[name])
        threshold = profile.structures[name].slice_threshold
        # A slice whose score lies at the threshold may fall on either side of it.
        clearly = sum(
            max(abs(each.slice_scores[name][index] - threshold) for each in (before, after))
            > MOST_SLICE_SCORE_CHANGE
            for index in moved
        )
        yield Comparison(f"{name} slice flags changed", str(clearly), "0", not clearly)
    for name in MAPS:
        one, other = old.maps[name].astype(np.float32), new.maps[name].astype(np.float32)
        change = float(np.abs(one - other).sum() / max(one.sum(), other.sum(), 1e-9))
        yield Comparison(
            f"Change in the {name.replace('_', ' ')} map",
            f"{change:.2%}",
            f"{MOST_MAP_CHANGE:.0%} or less",
            change <= MOST_MAP_CHANGE,
        )


def _same(what: str, before: str, after: str) -> Comparison:
    return Comparison(what, after, before, before == after)


class ReferenceScan(Document):
    #: None for the synthetic pelvis, whose voxels the baseline holds.
    path: Path | None
    series: str = ""
    #: Of the voxels.
    sha256: str
    outcome: Outcome


class Header(Document):
    format_version: Literal[1]
    recorded: datetime
    provenance: Provenance
    #: All that the model's settings and the profile say, by key, to name what has changed.
    settings: dict[str, str]
    scans: tuple[ReferenceScan, ...]


@dataclass(frozen=True, eq=False)
class Baseline:
    header: Header
    #: Each scan's label map and uncertainty maps, as "0.labels" and so on.
    arrays: dict[str, Array]

    def snapshot(self, index: int) -> Snapshot:
        maps = {name: self.arrays[f"{index}.{name}"] for name in MAPS}
        return Snapshot(self.header.scans[index].outcome, self.arrays[f"{index}.labels"], maps)

    def write(self, path: Path, overwrite: bool) -> None:
        header = np.frombuffer(self.header.model_dump_json().encode(), np.uint8)
        with staged(path.parent, overwrite) as scratch, (scratch / path.name).open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, header=header, **self.arrays)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with np.load(path) as packed:
                arrays = dict(packed)
            return cls(Header.model_validate_json(arrays.pop("header").tobytes()), arrays)
        except OSError as error:
            raise UQViewerError(
                f"Cannot read {path} ({os_reason(error)}); check the path."
            ) from error
        except ValidationError as error:
            raise UQViewerError(f"{path} comes from a newer release; update UQViewer.") from error
        except (ValueError, KeyError, TypeError, EOFError, BadZipFile, zlib.error) as error:
            raise UQViewerError(
                f"{path} is not a baseline, or is damaged; give a file that `uqviewer check` "
                "recorded. Reference scans go after --scan."
            ) from error
