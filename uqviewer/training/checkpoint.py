"""A run's state on disk, from which it resumes to the same weights."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch

from uqviewer.errors import UQViewerError
from uqviewer.training.curves import Point
from uqviewer.training.dataset import PreparedCase
from uqviewer.training.recipe import Recipe

CHECKPOINT_FILE = "checkpoint.pt"


class Checkpoint:
    """`parts` are the networks and the optimiser, by name."""

    def __init__(
        self, folder: Path, recipe: Recipe, cases: Sequence[PreparedCase], parts: Mapping[str, Any]
    ) -> None:
        self._path, self._parts = folder / CHECKPOINT_FILE, parts
        digest = hashlib.sha256(recipe.model_dump_json(exclude={"card_notes"}).encode())
        for case in cases:
            digest.update(case.image.numpy().tobytes())
            digest.update(case.shares.numpy().tobytes())
        self._fingerprint = digest.hexdigest()

    def save(self, curve: Sequence[Point]) -> None:
        state = {name: part.state_dict() for name, part in self._parts.items()}
        state |= {"curve": list(map(tuple, curve)), "fingerprint": self._fingerprint}
        partial = self._path.with_suffix(".partial")
        # Through a Python file, a full disk raises OSError.
        with partial.open("wb") as file:
            torch.save(state, file)
        partial.replace(self._path)

    def restore(self) -> list[Point]:
        """The curve so far, which is empty when there is nothing to resume."""
        if not self._path.exists():
            return []
        try:
            state = torch.load(self._path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, UnpicklingError) as error:
            raise UQViewerError(f"{self._path} is damaged; delete it to start again.") from error
        if state["fingerprint"] != self._fingerprint:
            raise UQViewerError(
                f"{self._path} comes from another recipe or other scans; delete it or choose "
                "another output folder."
            )
        for name, part in self._parts.items():
            part.load_state_dict(state[name])
        return [Point(*point) for point in state["curve"]]
