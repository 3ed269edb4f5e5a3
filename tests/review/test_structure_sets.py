"""Templates, derived and imported structures, and what an export of the whole set holds."""

import json
from dataclasses import replace

import nibabel
import numpy as np
import pydicom
import pytest

from tests.support.dicom import dicom_scan
from tests.support.reviews import GRID, record_of, voxels_of
from uqviewer import api
from uqviewer.errors import UQViewerError
from uqviewer.formats.kinds import Format
from uqviewer.imaging.structures import Role, Source
from uqviewer.review import membership
from uqviewer.review.template import starting_set
from uqviewer.settings import Site
from uqviewer.workflows.exporting import ReviewExport
from uqviewer.workflows.result import Result

SETTINGS = """
[template.Urethra]
required = true
role = "Organ"

[derived.PTV]
from = "ctv"
margin_mm = { all = 5, posterior = 3 }

[derived."Rectum/PTV"]
From = "Rectum"
minus = ["PTV"]
colour = "#123456"
"""


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site.toml").write_text(SETTINGS)
    return api.open_site(tmp_path / "site.toml")


@pytest.fixture(scope="module")
def dicom_case(case, tmp_path_factory):
    return case._replace(scan=dicom_scan(tmp_path_factory.mktemp("images"), GRID))


def names(review):
    return [each.name for each in review.structures.values()]


def test_no_margin_is_applied_unasked(record):
    assert names(record.review) == ["CTV", "Bladder", "Rectum"]


def test_a_review_starts_with_the_sites_structures_and_they_follow_each_edit(case, profile, site):
    site.save()
    review = record_of(case, profile, site=api.open_site()).review
    assert names(review) == ["CTV", "Bladder", "Rectum", "Urethra", "PTV", "Rectum/PTV"]
    ptv, rest = review.named("ptv"), review.named("Rectum/PTV")
    assert (ptv.role, ptv.source, rest.colour) == (Role.TARGET, Source.DERIVED, "#123456")
    assert not review.mask(1) - ptv.mask
    review.paint(voxels_of(7, slice(70, 86), slice(50, 60)), 1)
    review.finish_edit()
    assert review.mask(ptv.id).count > ptv.mask.count
    assert review.mask(rest.id) == review.mask(3) - review.mask(ptv.id) != rest.mask
    with pytest.raises(UQViewerError, match="PTV follows its recipe; edit CTV"):
        review.paint(voxels_of(0), ptv.id)
    review.undo()
    assert review.mask(ptv.id) == ptv.mask


def test_a_required_structure_is_neither_deleted_nor_approved_empty(case, profile, site):
    record = record_of(case, profile, site=site)
    urethra = record.review.named("Urethra").id
    assert record.finding_queue.findings[0].text == "Urethra: there is no contour on any slice"
    with pytest.raises(UQViewerError, match="requires Urethra"):
        membership.remove_structure(record.review, urethra)
    with pytest.raises(UQViewerError, match="requires Urethra"):
        record.approve(record.review.structures, "A. Reviewer", "Seen")
    before = record.review.mask(1)
    record.review.paint(voxels_of(slice(3, 12), 60, 56), urethra)
    record.approve(record.review.structures, "A. Reviewer", "Seen")
    assert record.is_approved
    assert record.review.mask(1) == before


def test_an_approved_derived_structure_protects_what_it_is_made_from(case, profile, site):
    record = record_of(case, profile, site=site)
    review = record.review
    record.approve([review.named("Rectum/PTV").id], "A. Reviewer", "Seen")
    with pytest.raises(UQViewerError, match=r"Rectum/PTV is approved; .* CTV, from which"):
        review.erase(voxels_of(7), 1)
    review.erase(voxels_of(7), 2)
    assert review.finish_edit()


def test_recipes_follow_a_new_name_and_keep_their_sources(case, profile, site):
    review = record_of(case, profile, site=site).review
    membership.restyle_structure(review, 1, name="CTV_4000")
    assert review.named("PTV").recipe.text == "CTV_4000, margin 5 mm (posterior 3)"
    with pytest.raises(UQViewerError, match="PTV is derived from CTV_4000"):
        membership.remove_structure(review, 1)
    with pytest.raises(UQViewerError, match="already"):
        membership.restyle_structure(review, 2, name="ptv")
    with pytest.raises(UQViewerError, match="derived from itself"):
        membership.set_recipe(review, 1, api.Derivation(sources="PTV"))
    assert len(review.done) == 1


@pytest.mark.parametrize(
    ("derived", "said"),
    [
        ({"PTV": {"from": "CVT"}}, "derive PTV from CVT"),
        ({"ctv": {"from": "Bladder"}}, "which the model draws"),
        ({"A": {"from": "B"}, "B": {"from": "a"}}, "derived from itself"),
    ],
)
def test_recipes_that_cannot_be_worked_out_are_refused(model, derived, said):
    with pytest.raises(UQViewerError, match=said):
        starting_set(model.settings.structures, Site(derived=derived))


def test_organs_overlap_only_if_the_user_allows_it_or_cannot_see_it(record):
    review, stroke = record.review, voxels_of(7, slice(60, 98), 56)
    rectum = review.mask(3)
    for allow_overlap, hidden, kept in (
        (False, set(), False),
        (True, set(), True),
        (False, {3}, True),
    ):
        review.allow_overlap, review.hidden = allow_overlap, hidden
        review.paint(stroke, 1)
        review.finish_edit()
        assert (review.mask(3) == rectum) == kept
        review.undo()


def planning_system_file(path, case, site):
    """Its contours lie off the voxels' edges, and it has a point."""
    result = Result(case.scan, case.prediction, None, None, None, 0, 0, site)
    review = result.review()
    review.paint(voxels_of(slice(3, 12), slice(58, 62), slice(54, 58)), review.named("Urethra").id)
    membership.restyle_structure(review, 1, name="Prostate")
    membership.add_structure(review, "Seed", mask=case.prediction.labels == 2)
    api.Export.of_review(case.scan, review, case.prediction.model, None)[0].save(path)
    dataset = pydicom.dcmread(path)
    for roi in dataset.ROIContourSequence:
        for contour in roi.ContourSequence:
            contour.ContourData = [round(mm + 0.01, 4) for mm in contour.ContourData]
    point = dataset.ROIContourSequence[-1].ContourSequence[0]
    point.ContourGeometricType, point.NumberOfContourPoints = "POINT", 1
    point.ContourData = point.ContourData[:3]
    dataset.ROIContourSequence[-1].ContourSequence = [point]
    dataset.RTROIObservationsSequence[-1].RTROIInterpretedType = "MARKER"
    dataset.save_as(path)
    return review


def coordinates(path):
    dataset = pydicom.dcmread(path)
    return {
        roi.ROIName: [list(map(float, each.ContourData)) for each in drawn.ContourSequence]
        for roi, drawn in zip(
            dataset.StructureSetROISequence, dataset.ROIContourSequence, strict=True
        )
    }


def test_imported_structures_pass_through_until_they_are_edited(
    tmp_path, dicom_case, profile, site
):
    planning_system_file(tmp_path / "in.dcm", dicom_case, site)
    record = record_of(dicom_case, profile)
    review = record.review
    structures, _ = api.read_structures(tmp_path / "in.dcm", record.scan, model="prostate-t2")
    assert api.adopt(review, structures) == []
    assert names(review) == [
        "Prostate",
        "Bladder",
        "Rectum",
        "Urethra",
        "PTV",
        "Rectum/PTV",
        "Seed",
    ]
    assert [review.named(n).role for n in ("PTV", "Seed")] == [Role.TARGET, Role.OTHER]

    def changed_on_export():
        export = ReviewExport.of(record, dicom_case.prediction.model)
        export.save(tmp_path / "out.dcm", Format.RTSTRUCT, Site(), overwrite=True)
        before, after = coordinates(tmp_path / "in.dcm"), coordinates(tmp_path / "out.dcm")
        assert list(before) == list(after)
        return [name for name in before if before[name] != after[name]]

    review.paint(voxels_of(7, 63, 56), review.named("Urethra").id)
    assert changed_on_export() == ["Urethra"]
    review.undo()
    assert changed_on_export() == []


@pytest.mark.parametrize("name", ["a.nii.gz", "rtstruct.dcm", "seg.dcm"])
def test_every_format_carries_the_whole_overlapping_set(tmp_path, dicom_case, profile, site, name):
    record = record_of(dicom_case, profile, site=site)
    record.review.paint(voxels_of(slice(3, 12), 60, 56), record.review.named("Urethra").id)
    ReviewExport.of(record, dicom_case.prediction.model).export.save(tmp_path / name)
    read, _ = api.read_structures(tmp_path / name, record.scan, model="prostate-t2")
    assert {s.name: s.mask for s in read} == {
        s.name: s.mask for s in record.review.structures.values()
    }


def test_an_export_says_that_it_is_unapproved_and_out_of_distribution(tmp_path, case, profile):
    record = record_of(case, profile.changed(caution_mi=1e-4, out_of_distribution_mi=1e-3))

    def said():
        export = ReviewExport.of(record, case.prediction.model)
        return export.save(tmp_path / "a.nii", Format.NIFTI, Site(), overwrite=True)[0]

    assert said().startswith("Exported UNAPPROVED and OUT OF DISTRIBUTION: ")
    record.approve([1, 2, 3], "A. Reviewer", "Seen")
    assert said().startswith("Exported as approved and OUT OF DISTRIBUTION: ")


def test_a_result_has_a_mask_of_each_structure_and_leaves_none_stale(tmp_path, case, profile, site):
    prediction, out = case.prediction, tmp_path / "out"
    maps = prediction.maps.entropy_volume(), prediction.maps.mutual_information_volume()
    result = Result(case.scan, prediction, api.assess(prediction, profile), *maps, 1, 2, site)
    result.save(out)
    listed = json.loads((out / "result.json").read_text())["structure_set"]
    assert [each["file"] for each in listed][-2:] == [
        "structures/PTV.nii.gz",
        "structures/Rectum_PTV.nii.gz",
    ]
    for each in listed:
        mask = np.asarray(nibabel.load(out / each["file"]).dataobj).T
        assert np.array_equal(mask, result.structures[each["name"]].mask.whole(GRID.shape))
    assert np.array_equal(
        np.asarray(nibabel.load(out / "labels.nii.gz").dataobj).T, prediction.labels
    )
    (out / "structures" / "mine.nii.gz").write_text("mine")
    replace(result, site=Site()).save(out, overwrite=True)
    assert sorted(path.name.split(".")[0] for path in (out / "structures").iterdir()) == [
        *("Bladder", "CTV", "Rectum", "mine")
    ]


def test_a_spare_colour_is_none_that_the_site_has_chosen(model):
    site = Site(derived={"PTV": {"from": "CTV"}, "Wall": {"from": "Bladder", "colour": "#2fc79b"}})
    colours = [each.colour for each in starting_set(model.settings.structures, site)]
    assert len(set(colours)) == len(colours)
