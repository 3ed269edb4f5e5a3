import json
from itertools import compress, product

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from tests.support import dose as files
from tests.support.data import as_nibabel, make_grid
from tests.support.dicom import dicom_scan, write_series
from tests.support.dose import FIGURES, ellipse, rectangle, write_rtdose, write_rtstruct
from uqviewer import api
from uqviewer.dose.histogram import Dvh, extremes
from uqviewer.dose.placing import ReferenceMatch, placed_on
from uqviewer.formats.goals import Metric
from uqviewer_app.cli import main

BOX = [rectangle(10, 15, z) for z in range(-9, 10, 3)]


def rising(x, y, z):
    return 40 + z


@pytest.fixture
def dose(tmp_path):
    return write_rtdose(tmp_path / "dose.dcm", rising)


def figures(report, name):
    return [report.summary()["structures"][name][key] for key in FIGURES]


def exact(area_mm2, low, high):
    """In the rising dose, of a shape with this area at each height."""
    heights = np.linspace(low, high, 20001)
    areas = area_mm2(heights)
    d95, d5 = np.interp([0.05, 0.95], areas.cumsum() / areas.sum(), 40 + heights)
    return [areas.mean() * (high - low) / 1000, np.average(40 + heights, weights=areas), d95, d5]


def chord(z):
    return np.sqrt(np.maximum(144 - z**2, 0.01))


SHAPES = {
    "box": (lambda z: [rectangle(10, 15, z)], lambda z: 600 + 0 * z, 13.5),
    "tube": (lambda z: [ellipse(12, 12, z), ellipse(9, 9, z)], lambda z: 63 * np.pi + 0 * z, 13.5),
    "egg": (
        lambda z: [ellipse(chord(z), 2 * chord(z), z)],
        lambda z: 2 * np.pi * chord(z) ** 2,
        12,
    ),
    "lying cylinder": (lambda z: [rectangle(chord(z), 12, z)], lambda z: 48 * chord(z), 12),
    "spindle": (
        lambda z: [ellipse(12.01 - abs(z), 12.01 - abs(z), z)],
        lambda z: np.pi * (12 - abs(z)) ** 2,
        12,
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_on_3_mm_slices_have_their_exact_figures(tmp_path, dose, shape):
    outlines, area, reach = SHAPES[shape]
    polygons = [polygon for z in range(-12, 13, 3) for polygon in outlines(z)]
    report = api.dvh(write_rtstruct(tmp_path / "rs.dcm", [(shape, polygons)]), dose)
    assert figures(report, shape) == pytest.approx(exact(area, -reach, reach), rel=0.03)


@pytest.mark.parametrize(
    ("heights", "length_mm"),
    [
        ([0], 3),
        ([-9, -6, -3, 6, 9], 15),
        ([-15, -10, -5, 0, 2, 4, 6, 8], 26.5),
        ([-9, 9], 6),
        (np.arange(20) * 0.11, 2.2),
    ],
    ids=["one slice", "two pieces", "two thicknesses", "two lone slices", "very thin slices"],
)
def test_each_plane_stands_for_its_own_slice(tmp_path, dose, heights, length_mm):
    rois = [("Box", BOX), ("Other", [rectangle(5, 10, z) for z in heights])]
    report = api.dvh(write_rtstruct(tmp_path / "rs.dcm", rois), dose)
    assert figures(report, "Other")[0] == pytest.approx(0.2 * length_mm, rel=0.003)


@pytest.mark.parametrize(("heights", "length_mm"), [(range(-40, 41, 4), 80), ((-40, -36, -32), 12)])
def test_only_an_outline_of_the_whole_dose_grid_has_no_end_slabs(
    tmp_path, dose, heights, length_mm
):
    contours = write_rtstruct(
        tmp_path / "rs.dcm", [("Box", [rectangle(10, 15, z) for z in heights])]
    )
    assert figures(api.dvh(contours, dose), "Box")[0] == pytest.approx(0.6 * length_mm, rel=0.005)


def test_tilted_contours_give_the_figures_of_straight_ones(tmp_path):
    turn = Rotation.from_euler("xy", (25, 70), degrees=True)
    normal = turn.apply([0, 0, 1])
    dose = write_rtdose(tmp_path / "d.dcm", lambda *at: 70 + np.stack(at, -1) @ normal)
    report = api.dvh(write_rtstruct(tmp_path / "rs.dcm", [("Box", map(turn.apply, BOX))]), dose)
    assert figures(report, "Box") == pytest.approx([12.6, 70, 60.55, 79.45], rel=0.002)


def test_a_label_map_on_a_tilted_grid_has_its_exact_figures(tmp_path):
    grid = make_grid((8, 30, 30), (3, 0.7, 0.9), (20, 0, 10))
    labels = np.zeros(grid.shape, np.uint8)
    labels[1:7, 5:25, 5:25] = 3
    nibabel.save(as_nibabel(labels, grid), tmp_path / "labels.nii.gz")
    centre = grid.to_patient_mm([3.5, 14.5, 14.5])
    dose = write_rtdose(
        tmp_path / "dose.dcm",
        lambda *at: 70 + (np.stack(at, -1) - centre) @ grid.directions[0],
        origin=centre - 40,
    )
    report = api.dvh(tmp_path / "labels.nii.gz", dose)
    assert figures(report, "Rectum") == pytest.approx([4.536, 70, 61.9, 78.1], rel=0.002)
    assert "Label 3 has no name, and is taken as Rectum." in report.notes


def test_the_command_prints_what_the_api_gives_with_each_goals_outcome(tmp_path, dose, capsys):
    rois = [("rekt", BOX), ("Empty", []), ("Twin", BOX), ("Twin", BOX[:4])]
    contours = write_rtstruct(tmp_path / "rs.dcm", rois)
    (site := tmp_path / "site.toml").write_text(
        '[structures.Rectum]\naliases = "Rekt"\n[goals]\nEmpty = "Dmax < 1 Gy"\n'
        'Rectum = ["V47Gy < 2 cc", "V47Gy < 20%", "D1cc <= 49 Gy"]\nUrethra = "Dmax < 42 Gy"'
    )
    arguments = ["dvh", str(contours), "--dose", str(dose), "--site", str(site)]
    assert main([*arguments, "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed == api.dvh(contours, dose, site=api.open_site(site)).summary()
    assert list(printed["structures"]) == ["rekt", "Empty", "Twin (3)", "Twin (4)"]
    assert printed["structures"]["Empty"]["mean_gy"] is None
    outcomes = [goal["outcome"] for goal in printed["goals"]]
    assert outcomes == ["not judged", "failed", "met", "met", "not judged"]
    values = [goal["value"] for goal in printed["goals"][1:4]]
    assert values == pytest.approx([2.1, 100 / 6, 50.5 - 1 / 0.6], rel=0.005)
    assert main(arguments) == 0
    assert "rekt V47Gy < 2 ml: failed; 2.10 ml" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("values", "note"),
    [({"DoseUnits": "RELATIVE"}, "relative units"), ({"DoseSummationType": "BEAM"}, "one beam")],
)
def test_no_goal_is_met_by_one_beam_or_a_relative_dose(tmp_path, values, note):
    dose = write_rtdose(tmp_path / "dose.dcm", rising, **values)
    site = api.Site(goals={"Box": "Dmax < 99 Gy"})
    summary = api.dvh(
        write_rtstruct(tmp_path / "rs.dcm", [("Box", BOX)]), dose, site=site
    ).summary()
    assert summary["goals"][0]["outcome"] == "not judged"
    assert note in summary["notes"][0]
    assert (summary["structures"]["Box"]["mean_gy"] is None) == ("DoseUnits" in values)


def test_a_goal_that_turns_on_dose_beyond_the_grid_is_not_called_met(tmp_path):
    dose = write_rtdose(tmp_path / "dose.dcm", rising, offsets=range(0, 41, 2))
    site = api.Site(goals={"Box": ["V35Gy < 6 cc", "Dmax < 45 Gy", "V35Gy < 1 cc"]})
    report = api.dvh(write_rtstruct(tmp_path / "rs.dcm", [("Box", BOX)]), dose, site=site)
    assert [goal.outcome for goal in report.goals] == ["not judged", "met", "failed"]
    assert report.structures["Box"].outside_ml == pytest.approx(0.6 * 9.5, rel=0.005)
    assert "of Box lies outside the dose grid" in report.notes[0]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"PatientID": "D-2"}, "another patient's"),
        ({"PatientName": "Other^Person"}, "another patient's"),
        ({"FrameOfReferenceUID": "1.2.3"}, "another frame of reference"),
        ({"origin": (100, 100, 0)}, "outside the dose grid"),
    ],
)
def test_a_dose_that_does_not_belong_is_refused(tmp_path, values, cause):
    dose = write_rtdose(tmp_path / "dose.dcm", rising, **values)
    with pytest.raises(api.UQViewerError, match=cause):
        api.dvh(write_rtstruct(tmp_path / "rs.dcm", [("Box", BOX)]), dose)


def test_our_label_map_refuses_a_dose_from_another_frame_without_its_images(tmp_path):
    scan = dicom_scan(tmp_path / "images", make_grid())
    labels = np.zeros(scan.grid.shape, np.uint8)
    labels[2:4, 3:6, 3:6] = 1
    api.export_labels(tmp_path / "labels.nii.gz", scan, labels)

    def mean_gy(frame_uid):
        origin = np.subtract(scan.grid.origin_mm, 20)
        dose = write_rtdose(
            tmp_path / "dose.dcm", rising, origin=origin, FrameOfReferenceUID=frame_uid
        )
        return api.dvh(tmp_path / "labels.nii.gz", dose).summary()["structures"]["CTV"]["mean_gy"]

    assert mean_gy(scan.frame_uid) == pytest.approx(40 + 40 + 2.5 * 3, abs=0.1)
    with pytest.raises(api.UQViewerError, match="another frame of reference"):
        mean_gy("1.2.3")


def test_a_reference_dose_follows_the_priors_match_and_says_so(tmp_path):
    grid = make_grid()
    write_series(tmp_path / "scan", np.ones(grid.shape), grid)
    scan = api.open_study(tmp_path / "scan").series[0].load()
    patient = {key: scan.dicom.attributes[key] for key in ("PatientName", "PatientID")}
    reference = api.open_dose(write_rtdose(tmp_path / "dose.dcm", rising, **patient))
    with pytest.raises(api.UQViewerError, match="pin that plan's scan"):
        placed_on(scan, reference)
    to_today = np.eye(4)
    to_today[:3, :3], to_today[:3, 3] = Rotation.from_euler("x", 0.1).as_matrix(), (-20, 5, 30)
    today = placed_on(scan, reference, ReferenceMatch(files.FRAME_UID, to_today))
    assert today.at((to_today @ [3, 4, 5, 1])[None, :3]) == pytest.approx([45])
    assert "not recalculated" in today.remarks[0]


@given(st.lists(st.integers(0, 5), max_size=4), st.lists(st.integers(0, 5), max_size=5))
def test_a_range_is_that_of_every_contour_between_the_inner_and_the_outer(certain, optional):
    def volumes(doses):
        return np.bincount(np.array(doses, int), minlength=6).astype(float)

    every = [
        Dvh.of(volumes([*certain, *compress(optional, taken)]), 1)
        for taken in product((0, 1), repeat=len(optional))
        if certain or any(taken)
    ]
    low, high = extremes(volumes(certain), volumes(optional), 1)
    metrics = [Metric("mean"), Metric("min"), Metric("D", 60), Metric("V", 3)]
    metrics += [Metric("max"), Metric("D", 2, "ml"), Metric("V", 2, "ml")] * bool(certain)
    for metric in metrics * bool(every):
        values = [dvh.value(metric) for dvh in every]
        assert (low.value(metric), high.value(metric)) == pytest.approx((min(values), max(values)))


@pytest.mark.real_data
def test_the_published_analytic_shapes_are_all_within_3_percent():
    for contours, dose, expected in files.analytic_cases():
        report = api.dvh(contours, dose)
        (name,) = (name for name, each in report.structures.items() if each.dvh.volume_ml)
        assert figures(report, name) == pytest.approx(expected, rel=0.03)


@pytest.mark.real_data
def test_no_curve_is_a_percentage_point_from_eclipses():
    report = api.dvh(next(files.ECLIPSE.glob("RS*")), next(files.ECLIPSE.glob("*.nrrd")))
    own = {n.replace(" ", ""): (s.dvh.doses, s.dvh.percent) for n, s in report.structures.items()}
    apart = files.distance_from_eclipse(own)
    assert max(largest for _, largest in apart.values()) < 1
    slicer = files.distance_from_eclipse(files.published_curves("SlicerRT"))
    assert sum(mean for mean, _ in apart.values()) < sum(mean for mean, _ in slicer.values())
