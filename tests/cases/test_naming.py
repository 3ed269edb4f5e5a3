import itertools

import numpy as np
import pytest
import SimpleITK

from tests.support.cases import GRID, PELVIC, WANTED, noise, organs, save
from tests.support.data import COHORT, make_grid
from uqviewer.cases.drawing import drawing_of
from uqviewer.cases.naming import labels_of, parse_names
from uqviewer.cases.sources import read_cases
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.reading import open_contours
from uqviewer.imaging.scan import Scan
from uqviewer.settings import Site

SCAN = Scan.from_array(noise(0), GRID)
OURS = ["CTV", "Bladder", "Rectum"]
WRONG_ORDERS = list(itertools.permutations((1, 2, 3)))[1:]


@pytest.fixture
def mapped(tmp_path):
    def read(labels, theirs=(), rules=(), ours=OURS, scan=SCAN, file="labels.nii"):
        save(tmp_path / file, labels, grid=scan.grid)
        numbering = {name: (value,) for value, name in enumerate(theirs, start=1)}
        drawing = drawing_of(open_contours(tmp_path / file, by_file_name=False), numbering)
        return labels_of(drawing, ours, parse_names(rules), scan, Site())

    return read


@pytest.mark.parametrize(
    ("values", "theirs", "rules", "expected"),
    [
        ((1, 2, 3), [], [], (1, 2, 3)),
        ((3, 1, 2), ["Urinary_Bladder", "RECTUM", "prostate"], [], (1, 2, 3)),
        ((2, 1, 3), ["Prostate", "CTV", "Rectum", "Bladder"], [], (1, 0, 3)),
        ((1, 2, 3), ["PZ", "TZ", "Rectum"], ["ctv=pz+TZ", "Bladder="], (1, 1, 3)),
        ((1, 2, 3), ["CTV+5", "Blase", "Rectum"], ["CTV=CTV+5", "Bladder=Blaas,Blase"], (1, 2, 3)),
        ((7, 300, 1), [], ["CTV=7", "Bladder=300+2", "Rectum=1"], (1, 2, 3)),
        ((1, 0, 2), [], ["Bladder="], (1, 0, 3)),
    ],
)
def test_labels_are_mapped_by_name(mapped, values, theirs, rules, expected):
    labels = np.array([0, *values], np.int16)[organs()]
    assert np.array_equal(mapped(labels, theirs, rules), organs(*expected))


@pytest.mark.parametrize(
    ("labels", "theirs", "rules", "message"),
    [
        (organs(), ["PZ", "Bladder", "Rectum"], [], r"called CTV \(it has PZ, Bladder, Rectum\)"),
        (organs(), ["CTV+5", "Bladder", "Rectum"], [], "no structure called CTV"),
        (organs(), ["ctv", "Bladder", "Rectum", "C T V"], [], "Both ctv and C T V could be CTV"),
        (organs(), ["CTV", "Bladder"], ["Rectum="], "value 3, which the source does not name"),
        (organs(), ["CTV", "Bladder", "ignore"], ["Rectum="], "labelled 'ignore'"),
        (organs(), [], ["CTV=2"], "no structure called Bladder"),
        (organs(), [], ["Liver=2"], "Liver, which the model does not have"),
        (organs(rectum=4), [], [], "value 4 where 0 to 3"),
        (organs() / 2, [], [], "not a label map"),
    ],
)
def test_what_is_in_doubt_is_refused(mapped, labels, theirs, rules, message):
    with pytest.raises(UQViewerError, match=message):
        mapped(labels, theirs, rules)


@pytest.mark.parametrize("order", WRONG_ORDERS)
def test_nameless_labels_in_another_order_are_refused(mapped, order):
    with pytest.raises(UQViewerError, match="in another order"):
        mapped(organs(*order))
    assert np.array_equal(mapped(organs(*order), ours=["A", "B", "C"]), organs(*order))


@pytest.mark.real_data
def test_anatomy_tells_the_right_order_from_every_wrong_one_on_real_scans(mapped):
    for case in read_cases(COHORT)[::4]:
        scan, labels = case.load(PELVIC, WANTED)
        for order in WRONG_ORDERS:
            with pytest.raises(UQViewerError, match="in another order"):
                mapped(np.array([0, *order], np.uint8)[labels], scan=scan)


def test_labels_of_another_scan_are_refused(tmp_path):
    save(tmp_path / "i.nii", noise(0))
    save(tmp_path / "l.nii", organs(), grid=make_grid(GRID.shape, tilt_degrees=(15, 0, 0)))
    (tmp_path / "cases.csv").write_text("patient,image,label\nA,i.nii,l.nii")
    with pytest.raises(UQViewerError, match=r"Line 2 of cases.csv: .* not on the grid"):
        read_cases(tmp_path)[0].load(PELVIC, WANTED)


def test_a_lone_mask_goes_by_its_files_name(mapped):
    assert np.array_equal(mapped(organs(0, 1, 0), file="p1_bladder.nii"), organs(0, 2, 0))


def test_a_file_and_its_source_must_agree_on_the_numbers(tmp_path):
    image = SimpleITK.GetImageFromArray(organs())
    image.SetMetaData("Segment0_Name", "Bladder")
    image.SetMetaData("Segment0_LabelValue", "1")
    image.SetMetaData("Segment0_Layer", "0")
    SimpleITK.WriteImage(image, tmp_path / "l.seg.nrrd")
    numbering = {"CTV": (1,), "Bladder": (2,), "Rectum": (3,)}
    with pytest.raises(UQViewerError, match="calls the value 1 Bladder"):
        drawing_of(open_contours(tmp_path / "l.seg.nrrd"), numbering)


def test_the_sites_names_and_aliases_count_in_a_source_and_in_rules(tmp_path):
    styles = {"CTV": {"name": "Zielvolumen"}, "Rectum": {"aliases": ["Enddarm"]}}
    Site(structures=styles).save()
    save(tmp_path / "scan.nii", noise(0))
    save(tmp_path / "labels.nii", organs())
    for names, rules in (
        ("Zielvolumen;Bladder;enddarm", []),
        ("A;Bladder;Rectum", ["Zielvolumen=A"]),
    ):
        rows = f"patient,image,label,structures\nP,scan.nii,labels.nii,{names}"
        (tmp_path / "cases.csv").write_text(rows)
        (case,) = read_cases(tmp_path, parse_names(rules))
        assert np.array_equal(case.load(PELVIC, WANTED)[1], organs())


def test_an_optional_structure_that_the_source_lacks_is_not_labelled(tmp_path):
    save(tmp_path / "scan.nii", noise(0))
    save(tmp_path / "labels.nii", organs())
    rows = "patient,image,label,structures\nP,scan.nii,labels.nii,CTV;Bladder;Rectum"
    (tmp_path / "cases.csv").write_text(rows)
    (case,), vesicles = read_cases(tmp_path), PELVIC[0].changed(name="SeminalVes", optional=True)
    assert np.array_equal(case.load([*PELVIC, vesicles], WANTED)[1], organs())
    with pytest.raises(UQViewerError, match="no structure called SeminalVes"):
        case.load([*PELVIC, vesicles.changed(optional=False)], WANTED)
