from dataclasses import replace

import numpy as np
import pytest
import SimpleITK

from tests.support.dose import write_rtstruct
from tests.support.fractions import MARKER_ID, ball, structures_of
from uqviewer.adaptation.adaptation import adapt
from uqviewer.adaptation.carrying import Carrier
from uqviewer.adaptation.findings import PriorChecks, folded_voxels
from uqviewer.adaptation.prior import Prior
from uqviewer.adaptation.prior_use import Method
from uqviewer.adaptation.regions import Placed, voxel_positions_mm
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.reading import open_contours
from uqviewer.imaging.agreement import volume_dice
from uqviewer.imaging.boxes import box_grid, whole_box
from uqviewer.imaging.derived import Derivation
from uqviewer.imaging.masks import EMPTY, BoxedMask
from uqviewer.imaging.reslicing import itk_image
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ImportedRoi, Role, Source, Structure
from uqviewer.triage.findings.finding import Kind


def dice(course, adaptation, id):
    made = adaptation.structures[id].mask.whole(course.today.grid.shape)
    return volume_dice(made, course.truth(course.prior.approved_mask(id)))


def findings_of(adaptation, structures=None):
    return PriorChecks(adaptation).findings(structures or adaptation.structures)


def with_model(course, id, mask):
    drawn = tuple(replace(each, mask=mask) if each.id == id else each for each in course.drawn)
    return replace(course.adaptation, drawn=drawn)


def test_the_physicians_edit_and_added_structure_arrive_and_raise_no_finding(course):
    adaptation = course.adaptation
    assert min(dice(course, adaptation, id) for id in (1, 2, 3)) > 0.94
    assert dice(course, adaptation, MARKER_ID) > 0.85
    edit = BoxedMask.of(course.truth(course.edit))
    assert (adaptation.structures[1].mask & edit).count > 0.9 * edit.count
    assert {each.source for each in adaptation.carried} == {Source.CARRIED}
    assert findings_of(adaptation) == []


@pytest.mark.parametrize("method", [Method.RIGID, Method.DEFORMABLE])
def test_a_large_outline_arrives_in_the_same_place_on_coarser_voxels(course, monkeypatch, method):
    grid, prior = course.today.grid, course.prior
    body = ball(prior.grid, Placed(prior.approved_mask(1), prior.grid).centre_mm, 70)
    carrier = course.adaptation.carrier(method)
    fine = carrier.carry(body)
    monkeypatch.setattr("uqviewer.adaptation.carrying.MOST_CARRIED_VOXELS", fine.count // 8)
    coarse = carrier.carry(body)
    assert 0 < (coarse ^ fine).count < 0.02 * fine.count
    assert Placed(coarse, grid).centre_mm == pytest.approx(Placed(fine, grid).centre_mm, abs=0.2)


def test_a_point_is_left_out_by_name_and_an_empty_structure_stays(course, tmp_path):
    path = write_rtstruct(tmp_path / "rs.dcm", [("Isocentre", [np.zeros((1, 3))]), ("Spare", [])])
    added = []
    for id, region in enumerate(open_contours(path).regions, start=400):
        imported = ImportedRoi(EMPTY.sha256, original=region.original)
        added.append(
            Structure(id, region.name, "#ffffff", Role.OTHER, Source.IMPORTED, imported=imported)
        )
    prior = replace(course.prior, structures=(*course.prior.structures, *added))
    adaptation = replace(course.adaptation, prior=prior)
    assert [each.name for each in adaptation.members.values()][-2:] == ["Lesion", "Spare"]
    assert adaptation.use.text.endswith("Points and lines are not carried: Isocentre.")


def test_each_structure_has_its_own_method_and_none_overlaps_another(course):
    mixed = course.adaptation.with_methods({"ctv": "rigid", "Rectum": Method.AFRESH})
    made, voxel_ml = mixed.structures, course.today.grid.voxel_ml
    assert made[1].mask.count * voxel_ml == pytest.approx(
        course.prior.approved_mask(1).count * voxel_ml, rel=0.02
    )
    assert made[3].mask == course.drawn[2].mask - made[1].mask - made[2].mask
    assert [each.id for each in mixed.carried] == [1, 2, MARKER_ID]
    assert not made[1].mask & made[2].mask
    assert mixed.use.methods["Rectum"] == "afresh"


@pytest.mark.parametrize(
    ("methods", "message"),
    [({"Lesion": "afresh"}, "deformable or rigid"), ({"Liver": "rigid"}, "no structure Liver")],
)
def test_an_impossible_method_is_refused(course, methods, message):
    with pytest.raises(UQViewerError, match=message):
        course.adaptation.with_methods(methods)


@pytest.mark.parametrize("method", ["rigid", "deformable"])
def test_a_nudge_moves_the_contours_by_just_that_much(course, method):
    plain = course.adaptation.with_methods({"CTV": method})
    before, after = (
        Placed(each.structures[1].mask, course.today.grid).centre_mm
        for each in (plain, plain.with_nudge((2, -1, 3)))
    )
    assert after - before == pytest.approx([2, -1, 3], abs=0.15)
    for wrong in (50, float("nan")):
        with pytest.raises(UQViewerError, match="up to 20 mm"):
            plain.with_nudge((wrong, 0, 0))


def test_a_new_disagreement_is_a_finding_until_it_is_mended_and_a_blend_follows_it(course):
    grid, target = course.today.grid, course.drawn[0].mask
    side_mm = grid.to_patient_mm(np.argwhere(target.whole(grid.shape)))
    bulge = ball(grid, side_mm[side_mm[:, 0].argmin()], 10) - target
    adaptation = with_model(course, 1, target | bulge)
    (finding,) = findings_of(adaptation)
    assert (finding.kind, finding.label) == (Kind.PRIOR_DISAGREES, 1)
    assert "ml more here" in finding.text
    assert (BoxedMask(finding.box, finding.voxels) & bulge).count > 0.7 * bulge.count

    blend = adaptation.with_methods({"CTV": "blend"})
    assert findings_of(adaptation, blend.structures) == []
    edit = BoxedMask.of(course.truth(course.edit))
    assert (blend.structures[1].mask & bulge).count > 0.8 * bulge.count
    assert (blend.structures[1].mask & edit).count > 0.9 * edit.count


def test_contours_that_do_not_fit_the_priors_own_image_are_a_finding(course):
    target, *others = course.prior.structures
    astray = BoxedMask.of(np.roll(target.mask.whole(course.prior.grid.shape), 35, axis=2))
    prior = replace(course.prior, structures=(replace(target, mask=astray), *others))
    found = findings_of(replace(course.adaptation, prior=prior))
    assert any("may belong to another scan" in each.text for each in found)


def test_a_volume_that_jumps_is_a_finding(course):
    made, grid = course.adaptation.structures, course.today.grid
    swollen = made[1].mask | ball(grid, Placed(made[1].mask, grid).centre_mm, 24)
    found = findings_of(course.adaptation, {1: replace(made[1], mask=swollen)})
    assert [each.kind for each in found] == [Kind.VOLUME_JUMP]


def test_a_fold_is_found_where_the_field_turns_tissue_inside_out(course):
    grid = course.today.grid
    offsets_mm = voxel_positions_mm(grid) - (centre_mm := grid.to_patient_mm([12, 100, 140]))
    field_mm = np.zeros_like(offsets_mm)
    field_mm[..., 0] = -2 * offsets_mm[..., 0] * np.exp(-np.square(offsets_mm).sum(axis=-1) / 200)
    folding = SimpleITK.DisplacementFieldTransform(itk_image(field_mm, grid))
    folds = folded_voxels(Carrier(grid, grid, np.eye(4), folding), whole_box(grid.shape))
    assert Placed(folds, grid).centre_mm == pytest.approx(centre_mm, abs=1)
    assert not folded_voxels(course.adaptation.carrier(Method.DEFORMABLE), course.drawn[0].mask.box)


def test_what_the_prior_cut_off_is_completed_by_the_model_or_else_pointed_out(course):
    prior, low = course.prior, np.s_[0:17, 0:256, 0:256]
    column = np.zeros(prior.grid.shape, bool)
    column[:, 60:80, 150:170] = True
    vessel = Structure(400, "Vessel", "#ffffff", Role.ORGAN, Source.DRAWN, BoxedMask.of(column))

    def cut(structures):
        return tuple(replace(each, mask=BoxedMask.of(each.mask.within(low))) for each in structures)

    grid = box_grid(prior.grid, low)
    image = Scan(prior.image.voxels[low].copy(), grid)
    short = Prior(image, grid, cut((*prior.structures, vessel)), cut(prior.model_structures))
    adaptation = adapt(short, course.today, course.drawn)
    assert dice(course, adaptation, 2) > 0.94
    (finding,) = findings_of(adaptation)
    assert finding.label == vessel.id
    assert "a guess here" in finding.text


def test_structures_keep_their_names_and_recipes_under_another_model(course):
    target, bladder, rectum, lesion = course.prior.structures
    margin = Derivation(sources="Prostate", margin_mm={"all": 4})
    orphan = Derivation(sources="Unapproved")
    structures = (
        replace(target, name="Prostate"),
        bladder,
        rectum,
        replace(lesion, name="seminalves"),
        replace(lesion, id=301, name="PTV", source=Source.DERIVED, recipe=margin),
        replace(lesion, id=302, name="Ring", source=Source.DERIVED, recipe=orphan),
    )
    masks = [course.drawn[0].mask, course.drawn[2].mask, EMPTY]
    drawn = structures_of(
        [mask.whole(course.today.grid.shape) for mask in masks], ("CTV", "Rectum", "SeminalVes")
    )
    prior = replace(course.prior, structures=structures).numbered_like(drawn)
    made = replace(course.adaptation, prior=prior, drawn=drawn).structures
    names = {id: each.name for id, each in made.items()}
    assert names == {
        1: "Prostate",
        2: "Rectum",
        3: "seminalves",
        303: "Bladder",
        301: "PTV",
        302: "Ring",
    }
    assert (made[301].recipe, made[302].recipe) == (margin, None)
    assert made[302].mask == course.adaptation.structures[MARKER_ID].mask
