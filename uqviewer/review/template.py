"""The structures that every review at a site starts with."""

from uqviewer.imaging.structures import (
    FIRST_OTHER_ID,
    ModelStructures,
    Role,
    Source,
    Structure,
    spare_colour,
)
from uqviewer.settings import Site


def starting_set(model_structures: ModelStructures, site: Site) -> list[Structure]:
    """The model's structures, the template's and the derived ones, all still empty."""
    names = [each.name for each in model_structures]
    site.require_recipes(names)
    everything = site.starting_names(names)
    entries = {site.structure_named(typed, everything): e for typed, e in site.template.items()}
    found: list[Structure] = []
    chosen = [e.colour for e in (*entries.values(), *site.derived.values()) if e.colour]
    for position, name in enumerate(everything):
        of_model = model_structures[position] if position < len(names) else None
        entry, recipe, style = entries.get(name), site.derived.get(name), site.style(name)
        colours = (each.colour for each in (entry, recipe, style) if each)
        taken = [*chosen, *(each.colour for each in found)]
        usual = of_model.colour if of_model else spare_colour(taken)
        # A model lists its target first.
        guess = Role.guessed(name, style.type) if position else Role.TARGET
        found.append(
            Structure(
                position + 1 if of_model else FIRST_OTHER_ID + position - len(names),
                name,
                next(filter(None, colours), usual),
                (entry and entry.role) or (recipe and recipe.role) or guess,
                Source.MODEL if of_model else Source.DERIVED if recipe else Source.DRAWN,
                recipe=recipe
                and recipe.with_names(lambda n: site.structure_named(n, everything) or n),
                required=bool(entry and entry.required),
            )
        )
    return found
