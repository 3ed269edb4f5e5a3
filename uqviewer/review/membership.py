"""Adding, changing, replacing and deleting whole structures. Each call is one undo step."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Mask
from uqviewer.imaging.derived import Derivation
from uqviewer.imaging.masks import EMPTY, BoxedMask
from uqviewer.imaging.structures import (
    MOST_STRUCTURES,
    Role,
    Source,
    Structure,
    spare_colour,
    structure_name,
)
from uqviewer.review.edits import Action, Replacement, Restyle, Step
from uqviewer.review.review import Review


def add_structure(
    review: Review,
    name: str,
    colour: str = "",
    role: Role | str | None = None,
    recipe: Derivation | None = None,
    mask: Mask | None = None,
) -> int:
    """An empty structure, a derived one, or one with a whole boolean volume. Returns its id."""
    if mask is not None and mask.shape != review.grid.shape:
        raise UQViewerError(
            f"The mask has shape {mask.shape} and the scan {review.grid.shape}; "
            "resample it onto the scan's grid."
        )
    review.finish_edit()
    name, id = _checked_name(name), review.unused_id()
    structure = Structure(
        id,
        name,
        _checked_colour(colour or spare_colour(s.colour for s in review.structures.values())),
        Role(role or Role.guessed(name)),
        Source.DERIVED if recipe else Source.DRAWN,
        EMPTY if mask is None else BoxedMask.of(mask != 0),
        recipe=recipe and _spelt_as_in(review, recipe),
    )
    _require_room(review, 1)
    _edit(review, Action.ADD, [Replacement(id, structure)])
    return id


def remove_structure(review: Review, id: int) -> None:
    if (structure := review.structures[id]).required:
        raise UQViewerError(f"The site requires {structure.name} in every review; keep it.")
    _edit(review, Action.REMOVE, [Replacement(id, None)])


def restyle_structure(
    review: Review, id: int, name: str = "", colour: str = "", role: Role | str | None = None
) -> bool:
    """What is left out stays. Recipes follow a new name. Returns whether anything changed."""
    old = review.structures[id]
    new = replace(
        old,
        name=_checked_name(name) if name else old.name,
        colour=_checked_colour(colour or old.colour),
        role=Role(role or old.role),
        roi_type=old.roi_type if role in (None, old.role) else "",
        mask=EMPTY,
    )
    renamed = _recipes_renamed(review.structures.values(), {old.name: new.name})
    return _edit(review, Action.RESTYLE, [Restyle(id, new), *renamed])


def set_recipe(review: Review, id: int, recipe: Derivation | None) -> bool:
    """With None, a derived structure keeps its present mask, and can then be drawn on."""
    review.finish_edit()
    old, recipe = review.structures[id], recipe and _spelt_as_in(review, recipe)
    if recipe == old.recipe:
        return False
    source = Source.DERIVED if recipe else Source.DRAWN
    new = replace(old, recipe=recipe, source=source, imported=None)
    return _edit(review, Action.RESTYLE, [Replacement(id, new)])


def adopt(
    review: Review,
    structures: Sequence[Structure],
    action: Action = Action.ADOPT,
    spared: Collection[int] = (),
) -> list[str]:
    """Take contours from elsewhere into the set. Returns sentences on those that were left out.

    One with a model's id replaces that structure. Any other replaces the one of its name, or is
    added. Protected structures stay as they are, and so do derived ones that meet a carried mask.
    Those in `spared` give up no voxel to the newcomers.
    """
    review.finish_edit()
    present, protected, notes = review.structures, review.protected, []
    by_name = {each.name.casefold(): each for each in present.values()}
    taken: dict[int, Structure] = {}
    next_id = review.unused_id()
    for new in structures:
        old = present.get(new.id) if new.is_of_model else by_name.get(new.name.casefold())
        if old and old.is_of_model and not new.is_of_model:
            # It shares the name of a model's structure, but was not chosen to be it.
            old = None
        if old and old.id in protected:
            notes.append(f"{new.name} was left out. {protected[old.id]}")
        elif old and old.recipe and not new.recipe and action is Action.CARRY:
            continue
        elif old and old.id not in taken:
            if old.recipe and not new.recipe:
                notes.append(f"{old.name} is now the file's contour, and follows no recipe.")
            taken[old.id] = replace(new, id=old.id, required=old.required)
        elif new.is_of_model and new.id not in taken and review.has_label(new.id):
            taken[new.id] = new
        else:
            taken[next_id], next_id = replace(new, id=next_id), next_id + 1
    if not taken:
        raise UQViewerError(
            "These contours hold nothing for a structure that may change; unlock one or withdraw "
            "its approval, or choose other contours."
        )
    _require_room(review, len(taken.keys() - present.keys()))
    staying = [each for id, each in present.items() if id not in taken]
    _make_names_distinct(taken, staying)
    new_names = {present[id].name: each.name for id, each in taken.items() if id in present}

    review.begin_edit(action)
    for each in taken.values():
        if each.is_of_model:
            review.make_room(each.mask.flat_voxels(review.grid.shape), each.id, [*taken, *spared])
    review.apply(*(Replacement(id, each) for id, each in taken.items()))
    review.apply(*_recipes_renamed(staying, new_names))
    review.finish_edit()
    return notes


def _edit(review: Review, action: Action, steps: Iterable[Step]) -> bool:
    review.begin_edit(action)
    review.apply(*steps)
    return review.finish_edit()


def _recipes_renamed(structures: Iterable[Structure], names: dict[str, str]) -> Iterator[Restyle]:
    for each in structures:
        recipe = each.recipe and each.recipe.with_names(lambda name: names.get(name, name))
        if recipe != each.recipe:
            yield Restyle(each.id, replace(each, recipe=recipe, mask=EMPTY))


def _make_names_distinct(taken: dict[int, Structure], staying: Iterable[Structure]) -> None:
    used = {each.name.casefold() for each in staying}
    for id in sorted(taken):
        name, copy = taken[id].name, 1
        while name.casefold() in used:
            copy += 1
            name = f"{taken[id].name[:58]}_{copy}"
        used.add(name.casefold())
        taken[id] = replace(taken[id], name=name)


def _spelt_as_in(review: Review, recipe: Derivation) -> Derivation:
    return recipe.with_names(lambda name: review.named(name).name)


def _require_room(review: Review, more: int) -> None:
    if len(review.structures) + more > MOST_STRUCTURES:
        raise UQViewerError(f"A review holds up to {MOST_STRUCTURES} structures; delete some.")


def _checked_name(typed: str) -> str:
    try:
        name = structure_name(typed)
    except ValueError as error:
        raise UQViewerError(f"That name cannot be used: {error}.") from error
    if not name:
        raise UQViewerError("A structure needs a name; give it one.")
    return name


def _checked_colour(typed: str) -> str:
    if not re.fullmatch("#[0-9a-fA-F]{6}", typed):
        raise UQViewerError(f"{typed} is not a colour; write it as #rrggbb.")
    return typed
