"""Which structures a lock or an approval keeps from changing."""

from collections.abc import Container

from uqviewer.review.draft import StructureSet


def protection_reasons(
    structures: StructureSet, approved: Container[int], locked: Container[int]
) -> dict[int, str]:
    """By id, a sentence for the user. A derived structure protects those that it is made from."""
    reasons, by_name = {}, {each.name: each for each in structures.values()}
    for id, each in structures.items():
        if id in approved:
            reasons[id] = f"{each.name} is approved; withdraw its approval to change"
        elif id in locked:
            reasons[id] = f"{each.name} is locked; unlock it to change"
    found, waiting = {id: f"{why} it." for id, why in reasons.items()}, list(reasons.items())
    while waiting:
        id, why = waiting.pop()
        recipe = structures[id].recipe
        for name in recipe.inputs if recipe else ():
            if (source := by_name[name].id) not in found:
                found[source] = f"{why} {name}, from which it is derived."
                waiting.append((source, why))
    return found
