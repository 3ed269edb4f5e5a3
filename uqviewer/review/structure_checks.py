"""Which checks apply to which of a review's structures."""

from collections.abc import Iterator

from uqviewer.imaging.masks import union
from uqviewer.imaging.structures import ModelStructure, Role, Source, Structure, target_type
from uqviewer.review.markers import has_content
from uqviewer.review.review import Review
from uqviewer.triage.band import Band
from uqviewer.triage.findings import checks, own_work, relations
from uqviewer.triage.findings.finding import Finding, Kind


def check_shape(
    review: Review,
    structure: Structure,
    of_model: ModelStructure | None,
    usual_ml: tuple[float, float] | None,
) -> Iterator[Finding]:
    """Only of the model's structures: any other may be a point, a body outline or some seeds."""
    expected = bool(of_model and not of_model.optional)
    if not structure.mask:
        if (structure.required or expected) and not has_content(structure):
            yield checks.missing(structure, review.grid)
    elif of_model:
        yield from checks.check_parts(structure, review.grid, of_model.paired)
        if expected:
            yield from checks.check_cut_off(structure, review.grid)
        if usual_ml:
            yield from checks.check_volume(structure, review.grid, usual_ml)


def check_own_work(review: Review, structure: Structure, band: Band | None) -> Iterator[Finding]:
    """Of what has changed since the contour was predicted, imported or carried."""
    before, grid = review.unedited_mask(structure.id), review.grid
    if structure.recipe or not structure.mask or before == structure.mask:
        return
    changed = before ^ structure.mask
    neighbours = union(map(review.mask, review.rivals(structure.id)))
    yield from own_work.check_holes(structure, changed, neighbours, grid)
    yield from own_work.check_slivers(structure, changed, grid)
    yield from own_work.check_steps(structure, changed, grid)
    yield from own_work.check_volume_change(structure, before, grid)
    if band and band.outer and structure.source is Source.MODEL:
        yield from own_work.check_against_band(structure, changed, band.inner, band.outer, grid)
    if not structure.is_of_model and structure.source is Source.DRAWN:
        found = checks.check_parts(structure, grid)
        yield from (each for each in found if each.kind is Kind.SKIPPED_SLICE)


def check_relations(review: Review) -> Iterator[Finding]:
    structures, grid = review.structures.values(), review.grid
    targets = [each for each in structures if each.is_of_model and each.role is Role.TARGET]
    for each in structures:
        if not each.recipe and (each.roi_type or target_type(each.name)) == "PTV":
            for target in targets:
                # An edit may have taken the target so far out that the PTV seems another's.
                if any(
                    relations.is_made_for(mask_of(each.id), mask_of(target.id))
                    for mask_of in (review.mask, review.unedited_mask)
                ):
                    yield from relations.check_coverage(each, target, grid)
        if review.rivals(each.id) and review.is_edited(each.id):
            added = each.mask - review.unedited_mask(each.id)
            for other in review.rivals(each.id):
                yield from relations.check_overlap(each, added, review.structures[other], grid)
