"""Carrying out the steps of an edit on a copy of a structure set."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.imaging.boxes import Box, box_shape, joined
from uqviewer.imaging.derived import derivation_order
from uqviewer.imaging.grid import Grid, Shape
from uqviewer.imaging.masks import EMPTY, BoxedMask
from uqviewer.imaging.structures import Structure
from uqviewer.review.edits import Acceptance, Decision, Edit, Replacement, Restyle, Step, merged
from uqviewer.review.mask_canvas import MaskCanvas, slices_of

#: By id, in ascending order.
StructureSet = Mapping[int, Structure]


class Draft:
    """The structures that it was made from never change, so dropping a draft takes it all back."""

    def __init__(self, structures: StructureSet, accepted: Iterable[str], shape: Shape) -> None:
        self.accepted = set(accepted)
        self._structures, self._shape = dict(structures), shape
        self._canvases: dict[int, MaskCanvas] = {}
        self._inverse: list[Step] = []

    @property
    def has_changes(self) -> bool:
        return bool(self._inverse)

    def canvas(self, id: int) -> MaskCanvas:
        if id not in self._canvases:
            mask = self._structures[id].mask if id in self._structures else EMPTY
            self._canvases[id] = MaskCanvas(mask, self._shape)
        return self._canvases[id]

    def apply(self, *steps: Step) -> None:
        for step in steps:
            self._inverse += filter(None, [self._inverse_after(step)])

    def take_inverse(self) -> tuple[Step, ...]:
        """The steps that undo all that has been applied since the last call."""
        steps, self._inverse = self._inverse, []
        return merged(steps[::-1])

    def structures(self) -> StructureSet:
        return {id: self._present(id) for id in sorted(self._structures)}

    def _present(self, id: int) -> Structure:
        structure, mask = self._structures[id], self.canvas(id).mask()
        return structure if mask == structure.mask else replace(structure, mask=mask)

    def _inverse_after(self, step: Step) -> Step | None:
        """Carry out a step. Returns None if it changed nothing."""
        if isinstance(step, Decision):
            changed = self.canvas(step.id).write(step.voxels, step.present)
            return Decision(changed, step.id, not step.present) if len(changed) else None
        if isinstance(step, Acceptance):
            if step.accepted == (step.key in self.accepted):
                return None
            self.accepted ^= {step.key}
            return Acceptance(step.key, not step.accepted)
        if isinstance(step, Restyle):
            old = self._structures[step.id]
            self._structures[step.id] = replace(step.structure, mask=old.mask)
            return Restyle(step.id, replace(old, mask=EMPTY))
        before = self._present(step.id) if step.id in self._structures else None
        self._canvases.pop(step.id, None)
        self._structures.pop(step.id, None)
        if step.structure:
            self._structures[step.id] = step.structure
        return Replacement(step.id, before)


@dataclass(frozen=True, eq=False)
class AppliedEdit:
    """An edit, and what it did to the contours as they then stood."""

    edit: Edit
    inverse: tuple[Step, ...]
    shape: Shape

    @cached_property
    def changed(self) -> dict[int, BoxedMask]:
        """By id, the voxels that drawing added or removed."""
        found: dict[int, BoxedMask] = {}
        for step in self.inverse:
            if isinstance(step, Decision):
                found[step.id] = found.get(step.id, EMPTY) | self._mask_of(step)
        return found

    @property
    def box(self) -> Box:
        """Round all of `changed`."""
        return joined(EMPTY.box, *(mask.box for mask in self.changed.values()))

    @cached_property
    def decided(self) -> list[tuple[Decision, BoxedMask]]:
        """Each decision that binds a prediction, with the voxels that it covers."""
        decisions = (step for step in self.edit.steps if isinstance(step, Decision))
        return [(each, self._mask_of(each)) for each in decisions if not each.takes_back]

    def _mask_of(self, decision: Decision) -> BoxedMask:
        if isinstance(decision.voxels, range):
            box = slices_of(decision.voxels, self.shape)
            return BoxedMask(box, np.broadcast_to(True, box_shape(box)))
        return BoxedMask.of_voxels(decision.voxels, self.shape)


def with_derived_masks(structures: StructureSet, earlier: StructureSet, grid: Grid) -> StructureSet:
    """Derived structures follow their recipes. One whose inputs are as `earlier` keeps its mask."""
    by_name = {structure.name: structure for structure in structures.values()}
    earlier_masks = {structure.name: structure.mask for structure in earlier.values()}
    recipes = {name: each.recipe for name, each in by_name.items() if each.recipe}
    for name in derivation_order(recipes):
        recipe, structure = recipes[name], by_name[name]
        if missing := [each for each in recipe.inputs if each not in by_name]:
            raise UQViewerError(
                f"{name} is derived from {missing[0]}, which must be in the structure set; "
                f"change the recipe of {name}, or delete {name}."
            )
        masks, known = {n: by_name[n].mask for n in recipe.inputs}, earlier.get(structure.id)
        if known and known.recipe == recipe and masks.items() <= earlier_masks.items():
            mask = known.mask
        else:
            mask = recipe.mask(masks, grid)
        by_name[name] = structure if mask == structure.mask else replace(structure, mask=mask)
    return {id: by_name[structure.name] for id, structure in structures.items()}
