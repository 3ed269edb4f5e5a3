"""The approved contours of an earlier scan, with its image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import EMPTY, BoxedMask, union
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import FIRST_OTHER_ID, Role, Structure


@dataclass(frozen=True, eq=False)
class Prior:
    #: The scan, or any part of it that holds the target and the organs beside it.
    image: Scan
    #: Of the whole scan. The masks lie on it.
    grid: Grid
    structures: tuple[Structure, ...]
    #: What the model drew on that scan, which tells the physician's changes from the anatomy's.
    model_structures: tuple[Structure, ...] = ()
    title: str = field(default="", repr=False)
    #: By which the store finds it again. Empty for a prior that was given as files.
    key: str = ""
    pinned: bool = False
    frame_uid: str = field(default="", repr=False)

    def approved_mask(self, id: int) -> BoxedMask:
        return mask_of(self.structures, id)

    def model_mask(self, id: int) -> BoxedMask:
        return mask_of(self.model_structures, id)

    def target_mask(self, id: int | None) -> BoxedMask:
        """What to register on: the model's target as anyone drew it, or else the other targets."""
        own = EMPTY if id is None else self.approved_mask(id) | self.model_mask(id)
        return own or union(each.mask for each in self.structures if each.role is Role.TARGET)

    def numbered_like(self, drawn: Sequence[Structure]) -> "Prior":
        """With the ids of today's model, which may be another than the prior was contoured with."""
        ids = {each.name.casefold(): each.id for each in drawn}
        model_names = {each.id: each.name for each in self.model_structures}
        spare = count(max([FIRST_OTHER_ID - 1, *(each.id for each in self.structures)]) + 1)
        numbered: dict[int, Structure] = {}
        for each in sorted(self.structures, key=lambda each: each.id):
            # The physician may have renamed a model's structure, so the model's name decides.
            id = ids.get(model_names.get(each.id, each.name).casefold())
            if id is None and not model_names and each.id in ids.values():
                id = each.id
            if id is None or id in numbered:
                id = next(spare) if each.is_of_model else each.id
            numbered[id] = replace(each, id=id)
        known = (each for each in self.model_structures if each.name.casefold() in ids)
        return replace(
            self,
            structures=tuple(numbered.values()),
            model_structures=tuple(replace(each, id=ids[each.name.casefold()]) for each in known),
        )


def mask_of(structures: Sequence[Structure], id: int) -> BoxedMask:
    """Empty if there is no such structure."""
    return next((each.mask for each in structures if each.id == id), EMPTY)


def counterpart(
    structure: Structure, among: Mapping[int, Structure], carried_as: Mapping[int, str]
) -> Structure | None:
    """One of the model's goes by its id, and any other by its name.

    `carried_as` has, by id, the prior's names for structures that may have been renamed since.
    """
    if structure.is_of_model:
        return among.get(structure.id)
    names = {carried_as.get(id, each.name).casefold(): each for id, each in among.items()}
    return names.get(structure.name.casefold())
