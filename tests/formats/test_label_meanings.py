"""Which structure each value of another program's label map is, and whether that makes sense.

A docstring names the public report that a test was made from.
"""

import itertools
import json

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK

from tests.support.data import as_nibabel, make_grid
from tests.support.dicom import dicom_scan, rectangle, write_structure_set
from uqviewer import api
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.reading import open_contours
from uqviewer_app.cli import main

GRID = make_grid((8, 20, 24), (10, 10, 10), (18.5, -4, 2))
LABELS = np.zeros(GRID.shape, np.uint8)
LABELS[2:5, 3:7, 4:8], LABELS[5, 8:18, 2:12], LABELS[1:4, 12:14, 20:23] = 1, 2, 3
CTV, BLADDER, RECTUM = 48, 100, 18
MODEL = "prostate-t2"


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return tmp_path_factory.mktemp("images")


@pytest.fixture(scope="module")
def scan(images):
    return dicom_scan(images, GRID)


@pytest.fixture
def convert(images, scan, tmp_path, capsys):
    """Gives {name: (number, voxels)} of the RTSTRUCT, or None if refused, and what was said."""

    def run(source, *options):
        out = tmp_path / "rs.dcm"
        arguments = [source, "--image", images, "--out", out, "--model", MODEL, *options]
        failed = main(["convert", "--overwrite", *map(str, arguments)])
        said = "".join(capsys.readouterr())
        if failed:
            return None, said
        regions = open_contours(out).regions
        return {r.name: (r.number, r.draw(scan).boxed.count) for r in regions}, said

    return run


def nifti(path, values, *extensions):
    image = as_nibabel(values, GRID)
    image.header.extensions.extend(nibabel.nifti1.Nifti1Extension(0, e) for e in extensions)
    nibabel.save(image, path)
    return path


def nrrd(path, values, fields):
    """A 4D array becomes layers, as 3D Slicer and MITK keep them."""
    like = SimpleITK.ReadImage(nifti(path.with_name("like.nii"), LABELS))
    layered = np.moveaxis(values, 0, -1) if values.ndim == 4 else values
    image = SimpleITK.GetImageFromArray(layered.astype(np.uint8), isVector=values.ndim == 4)
    image.CopyInformation(like)
    for key, value in fields.items():
        image.SetMetaData(key, str(value))
    SimpleITK.WriteImage(image, path, useCompression=True)
    return path


def segments(*each):
    return {f"Segment{n}_{k}": v for n, fields in enumerate(each) for k, v in fields.items()}


def one_hot(*values):
    return np.stack([value == LABELS for value in values]).astype(np.uint8)


def test_a_label_table_wins_over_the_numbers(tmp_path, convert):
    """wasserth/TotalSegmentator#279"""
    values = np.array([0, 17, 16, 15], np.uint8)[LABELS]
    values[7, :2, :2], values[7, 5, 5] = 1, 2
    names = {1: "spleen", 3: "liver", 15: "colon", 16: "urinary_bladder", 17: "prostate"}
    rows = "".join(
        f'<Label Key="{key}" Red="1" Green="0.5" Blue="0"><![CDATA[{name}]]></Label>'
        for key, name in names.items()
    )
    table = f'<?xml version="1.0"?><CaretExtension><LabelTable>{rows}</LabelTable></CaretExtension>'
    path = nifti(tmp_path / "labels.nii.gz", values, table.encode())
    assert convert(path)[0] == {
        "prostate": (1, CTV),
        "urinary_bladder": (2, BLADDER),
        "spleen": (4, 4),
        "Label 2": (5, 1),
        "colon": (6, RECTUM),
    }
    assert open_contours(path).regions[0].colour == "#ff8000"
    assert "cannot be read" in convert(nifti(path, values, table.encode()[:-30]))[1]


def test_another_programs_numbering_decides_nothing(tmp_path, scan):
    path = nifti(tmp_path / "labels.nii", np.array([0, 17, 1, 15], np.uint8)[LABELS])
    with pytest.raises(UQViewerError, match="None of the model's structures"):
        api.read_labels(path, scan, model=MODEL)
    labels, notes = api.read_labels(path, scan, names={"CTV": "17"}, model=MODEL)
    assert np.array_equal(labels, LABELS == 1)
    assert notes == []


@pytest.mark.parametrize("order", list(itertools.permutations((1, 2, 3)))[1:])
def test_values_that_lie_in_another_order_decide_nothing(tmp_path, scan, convert, order):
    path = nifti(tmp_path / "labels.nii", np.array([0, *order], np.uint8)[LABELS])
    found, said = convert(path)
    assert list(found) == ["Label 1", "Label 2", "Label 3"]
    assert "does not lie" in said
    assert "does not lie" in api.read_structures(path, scan, model=MODEL)[1][0]
    with pytest.raises(UQViewerError, match="does not lie"):
        api.read_labels(path, scan, model=MODEL)
    names = {"CTV": str(order[0]), "Bladder": str(order[1]), "Rectum": str(order[2])}
    assert np.array_equal(api.read_labels(path, scan, names=names, model=MODEL)[0], LABELS)


def test_one_choice_does_not_make_the_other_numbers_right(tmp_path, convert):
    path = nifti(tmp_path / "labels.nii", np.array([0, 3, 1, 2], np.uint8)[LABELS])
    found, _ = convert(path, "--structure=CTV=3")
    assert found == {"CTV": (1, CTV), "Label 2": (2, RECTUM), "Label 1": (4, BLADDER)}


def test_the_inner_zone_of_a_prostate_is_no_bladder(tmp_path, convert):
    zones = np.zeros_like(LABELS)
    zones[2:6, 3:7, 4:8], zones[3:6, 3:6, 5:7] = 1, 2
    assert list(convert(nifti(tmp_path / "prostate_07.nii", zones))[0]) == ["Label 1", "Label 2"]


@pytest.mark.parametrize("place", ["liver_3.nii", "case_1.nii", "labelsTr/case_1.nii"])
def test_the_dataset_json_of_nnunet_names_the_values(tmp_path, convert, place):
    labels = {"background": 0, "spleen": 1, "prostate": [2, 3], "lesion": 3}
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": labels}))
    (tmp_path / "labelsTr").mkdir()
    found, said = convert(nifti(tmp_path / place, LABELS))
    assert found == {"spleen": (4, CTV), "prostate part 2": (5, BLADDER), "lesion": (6, RECTUM)}
    assert "come from dataset.json" in said
    assert list(convert(nifti(tmp_path / "rectum.nii", LABELS // 3))[0]) == ["Rectum"]
    (tmp_path / "dataset.json").write_text("[]")
    assert "by number" in convert(nifti(tmp_path / "case_2.nii", LABELS))[1]


@pytest.mark.parametrize(
    ("folder", "value", "name"),
    [("bladder", 1, "Bladder"), ("spleen", 255, "spleen"), ("Prostate", 2, "Bladder")],
)
def test_a_lone_mask_takes_the_name_of_an_organs_folder(tmp_path, convert, folder, value, name):
    (tmp_path / folder).mkdir()
    path = nifti(tmp_path / folder / "mask.nii", (LABELS == 2) * np.uint8(value))
    assert list(convert(path)[0]) == [name]


def test_slicers_term_replaces_a_placeholder(tmp_path, convert):
    def segment(value, term, side="^^"):
        tags = f"Segmentation.Status:inprogress|TerminologyEntry:List~SCT^1^Any~SCT^2^{term}~{side}"
        return {"Name": f"Segment_{value}", "LabelValue": value, "Tags": f"{tags}~Codes~^^~^^|"}

    each = segment(1, "Rectum"), segment(2, "Femur", "SCT^7771000^Left"), segment(3, "Tissue")
    found, _ = convert(nrrd(tmp_path / "a.seg.nrrd", LABELS, segments(*each)))
    assert found == {"Rectum": (3, CTV), "Femur Left": (4, BLADDER), "Segment_3": (5, RECTUM)}


def test_a_probability_map_in_percent_is_refused_and_an_atlas_is_not(tmp_path, convert):
    index, row, column = np.indices(GRID.shape)
    percent = 100 * np.exp(-((index - 3.7) ** 2 + (row - 9.6) ** 2 + (column - 11.2) ** 2) / 60)
    assert "probability map" in convert(nifti(tmp_path / "a.nii", percent.astype(np.uint8)))[1]
    atlas = row // 2 * 6 + column // 4
    assert len(open_contours(nifti(tmp_path / "a.nii", atlas.astype(np.uint8))).regions) == 59


def test_a_position_with_decimal_commas_is_not_misread(tmp_path, convert):
    path = nrrd(tmp_path / "a.nrrd", LABELS, {})
    start, rest = path.read_bytes().split(b"space origin: ")
    path.write_bytes(start + b"space origin: (-57,5,30,12)" + rest[rest.index(b"\n") :])
    assert "decimal commas" in convert(path)[1]


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("rs.dcm.gz", "unpack it"), ("a.raw.gz", ".nhdr file beside"), ("a.hdr", "one .nii file")],
)
def test_a_file_that_is_opened_by_mistake_says_what_to_do(tmp_path, name, remedy):
    (tmp_path / name).write_bytes(b"\x1f\x8b" * 200)
    for read, path in itertools.product((open_contours, api.open_study), (name, "")):
        with pytest.raises(UQViewerError, match=remedy):
            read(tmp_path / path)


def test_the_user_is_told_when_numbers_decide(tmp_path, scan, convert):
    path = nifti(tmp_path / "prostate_07.nii", LABELS)
    told = "names no structure, so its values are taken by number: 1 as CTV, 2 as Bladder, 3 as"
    assert told in convert(path)[1]
    assert told in api.read_labels(path, scan, model=MODEL)[1][0]


@pytest.mark.parametrize(
    ("stem", "value", "name"),
    [
        ("mask_Femur_L", 255, "Femur_L"),
        ("mask_Bladder_Wall", 255, "Bladder_Wall"),
        ("mask_CTV_SV", 255, "CTV_SV"),
        ("femur_left", 1, "femur_left"),
        ("Hydrogel", 2, "Hydrogel"),
    ],
)
def test_a_lone_mask_of_another_structure_keeps_its_name(
    tmp_path, scan, convert, stem, value, name
):
    """Sikerdebaard/dcmrtstruct2nii#13, qurit/rt-utils#83"""
    path = nifti(tmp_path / f"{stem}.nii.gz", (LABELS == 2) * np.uint8(value))
    assert convert(path)[0] == {name: (4, BLADDER)}
    with pytest.raises(UQViewerError, match="None of the model's structures"):
        api.read_labels(path, scan, model=MODEL)


def test_several_values_under_an_organs_name_are_its_parts(tmp_path, convert):
    found, _ = convert(nifti(tmp_path / "femurs.nii", LABELS * (LABELS < 3)))
    assert list(found) == ["femurs 1", "femurs 2"]


@pytest.mark.parametrize("choice", [["CTV=1", "CTV=2"], ["ctv=1+2"], ["CTV=2", "ctv=1,2"]])
def test_several_labels_become_one_structure(tmp_path, convert, choice):
    """MIC-DKFZ/nnUNet#387"""
    path = nifti(tmp_path / "labels.nii", LABELS * (LABELS < 3))
    found, _ = convert(path, *(f"--structure={each}" for each in choice))
    assert found == {"CTV": (1, CTV + BLADDER)}
    assert "for two structures" in convert(path, "--structure=CTV=1", "--structure=Rectum=1")[1]


def test_a_sites_names_work_wherever_the_models_do(tmp_path, scan, convert):
    site = tmp_path / "site.toml"
    site.write_text('[structures.CTV]\nname = "CTV_6000"\naliases = ["Target"]\n')
    square = [rectangle(GRID, 3, (2, 6), (2, 6))]
    rois = {4: ("Prostate", square), 5: ("Other", [rectangle(GRID, 4, (2, 5), (2, 5))])}
    path = write_structure_set(tmp_path / "a.dcm", rois)
    for name in ("CTV", "ctv_6000", "Target"):
        assert convert(path, "--site", site, "--only", name)[0] == {"CTV_6000": (1, 16)}
    chosen = convert(path, "--site", site, "--structure", "Target=Other", "--only", "CTV")[0]
    assert chosen == {"CTV_6000": (1, 9)}


def test_a_segment_keeps_its_colour(tmp_path, convert):
    """Kitware/VolView#530"""
    fields = segments({"Name": "Spacer", "LabelValue": 1, "Layer": 0, "Color": "0 1 0"})
    assert convert(nrrd(tmp_path / "a.seg.nrrd", LABELS == 1, fields))[0] == {"Spacer": (4, CTV)}
    assert pydicom.dcmread(tmp_path / "rs.dcm").ROIContourSequence[0].ROIDisplayColor == [0, 255, 0]


@pytest.mark.parametrize(
    ("values", "first", "second"),
    [
        (LABELS % 3, {"LabelValue": 2}, {"LabelValue": 1}),
        (one_hot(2, 1), {}, {}),
        (one_hot(2, 1) * 255, {}, {}),
        (one_hot(1, 2), {"Layer": 1}, {"Layer": 0}),
        (one_hot(1, 2) * np.reshape([5, 7], (2, 1, 1, 1)), {"LabelValue": 7}, {"LabelValue": 5}),
    ],
)
def test_optional_segment_fields_swap_no_names(tmp_path, scan, values, first, second):
    """Slicer/Slicer#7738, lassoan/slicerio#7"""
    fields = segments({"Name": "Bladder", **first}, {"Name": "Próstata", **second})
    labels, _ = api.read_labels(nrrd(tmp_path / "a.seg.nrrd", values, fields), scan, model=MODEL)
    assert np.array_equal(labels, LABELS % 3)


def test_segments_that_could_be_either_value_are_refused(tmp_path, convert):
    path = nrrd(tmp_path / "a.seg.nrrd", LABELS % 3, segments({"Name": "Bladder"}, {"Name": "CTV"}))
    assert "does not say which voxels are which" in convert(path)[1]


def test_a_placeholder_name_gives_way_to_the_files(tmp_path, convert):
    """Slicer/Slicer#4733"""
    fields = segments({"Name": "Segment_1", "LabelValue": 1})
    path = nrrd(tmp_path / "rectum.seg.nrrd", LABELS == 3, fields)
    assert convert(path)[0] == {"Rectum": (3, RECTUM)}


def test_mitks_names_are_read(tmp_path, convert):
    red = {"type": "ColorProperty", "value": [1.0, 0.0, 0.0]}
    labels = [{"name": n, "value": v, "color": red} for n, v in (("Rectum", 1), ("Spacer", 2))]
    fields = {"org.mitk.multilabel.segmentation.labelgroups": json.dumps([{"labels": labels}])}
    found, _ = convert(nrrd(tmp_path / "a.nrrd", LABELS % 3, fields))
    assert found == {"Rectum": (3, CTV), "Spacer": (4, BLADDER)}


@pytest.mark.parametrize("stored", [np.int16, np.uint8])
def test_labels_that_were_saved_with_a_scale_factor(tmp_path, scan, stored):
    """nipy/nibabel#1001"""
    image = as_nibabel(np.array([0, 1, 2, 7.0])[LABELS], GRID)
    image.set_data_dtype(stored)
    nibabel.save(image, path := tmp_path / "labels.nii")
    assert (nibabel.load(path).get_fdata() % 1).any()
    names = {"CTV": "1", "Bladder": "2", "Rectum": "7"}
    assert np.array_equal(api.read_labels(path, scan, names=names, model=MODEL)[0], LABELS)
    assert open_contours(tmp_path).name == path.name


def test_nan_is_background_and_fractions_are_named(tmp_path, scan, convert):
    path = nifti(tmp_path / "a.nii", np.where(LABELS, LABELS, np.nan))
    assert np.array_equal(api.read_labels(path, scan, model=MODEL)[0], LABELS)
    assert "probability map" in convert(nifti(path, LABELS / 3))[1]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (1, 2, 3, 0), (0, 1, 9, 3)])
def test_a_background_volume_is_left_out_and_an_empty_one_shifts_nothing(tmp_path, scan, order):
    """kaiko-ai/eva#389"""
    labels, notes = api.read_labels(nifti(tmp_path / "a.nii", one_hot(*order)), scan, model=MODEL)
    assert np.array_equal(labels, LABELS * np.isin(LABELS, order))
    assert f"Volume {order.index(0) + 1} of a.nii is the background" in notes[1]


@pytest.mark.parametrize(
    ("stem", "values", "cause"),
    [
        ("labels", LABELS * 0, "is empty"),
        ("labels", LABELS * 0 + 1, "Label 1, taken as the CTV, fills 100%"),
        ("labels", LABELS + 1, "fills 96% of the scan, so it is the background"),
        ("bladder", LABELS != 2, "fills 97%"),
        ("labels", np.indices(GRID.shape)[0] < 3, "1,440 ml, and no CTV is over"),
    ],
)
def test_the_impossible_is_refused(tmp_path, scan, convert, stem, values, cause):
    path = nifti(tmp_path / f"{stem}.nii", values.astype(np.uint8))
    found, said = convert(path)
    assert found is None
    assert cause in said
    with pytest.raises(UQViewerError, match=cause):
        api.read_labels(path, scan, model=MODEL)


def test_a_large_roi_is_refused_only_as_one_of_the_models_structures(tmp_path, convert):
    large = [rectangle(GRID, n, (0, 20), (0, 20)) for n in range(3)]
    rois = {1: ("CTV", [rectangle(GRID, 3, (2, 6), (2, 6))]), 2: ("CTV_4500", large)}
    path = write_structure_set(tmp_path / "a.dcm", rois)
    found, said = convert(path)
    assert (found["CTV_4500"], "1,200 ml" in said) == ((4, 1200), True)
    assert convert(path, "--structure", "CTV=CTV_4500")[0] is None


def test_a_body_may_fill_the_scan_and_a_speck_is_pointed_out(tmp_path, convert):
    found, said = convert(nifti(tmp_path / "body.nii", LABELS * 0 + 1))
    assert (found, "fills" in said) == ({"body": (4, LABELS.size)}, False)
    speck = np.zeros_like(LABELS)
    speck[3, 3, 3] = 1
    assert "too little for a whole Bladder" in convert(nifti(tmp_path / "bladder.nii", speck))[1]


def test_a_results_folder_opens_as_its_one_label_map(tmp_path):
    (tmp_path / "structures").mkdir()
    for name in ("labels.nii.gz", "structures/CTV.nii.gz"):
        nifti(tmp_path / name, LABELS)
    assert open_contours(tmp_path).name == "labels.nii.gz"
