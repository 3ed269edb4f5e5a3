import numpy as np
import pytest

from tests.support.data import COHORT, DICOM, make_grid
from tests.support.dicom import write_series
from tests.support.predictions import lenient, make_prediction
from uqviewer.cases.sources import read_cases
from uqviewer.commissioning.shifts import Shift
from uqviewer.errors import UQViewerError
from uqviewer.formats.study import open_study
from uqviewer.imaging.scan import Acquisition, Scan
from uqviewer.inference.descriptors import describe
from uqviewer.inference.prediction import Sampling
from uqviewer.networks.folder import open_model
from uqviewer.selection.suitability import ChoiceNeeded, choose_series
from uqviewer.triage.apparent_size import SizeEstimator
from uqviewer.triage.evidence import gather
from uqviewer.triage.familiarity import KnownFeatures
from uqviewer.triage.verdict import Level, Verdict, judge, weigh


@pytest.fixture
def blocks_profile(profile):
    """With fixed limits on size, so that made-up blocks do not depend on the shipped ones."""
    limits = {"min_volume_ml": 10, "max_volume_ml": 100, "min_expected_dice": 0.9}
    structures = lenient(profile).structures
    return profile.changed(structures={n: s.changed(**limits) for n, s in structures.items()})


def organs(rows=(30, 30, 30), confidence=1.0):
    """Three blocks of 1.44 ml a row, each with one undecided voxel."""
    probabilities = np.zeros((3, 14, 42, 122))
    for n, count in enumerate(rows):
        probabilities[n, 1:-1, 1 : count + 1, 40 * n + 1 : 40 * n + 41] = confidence
        probabilities[n, 0, -1, 40 * n] = 0.4
    return probabilities


def test_the_verdict_follows_mi_where_the_model_is_undecided(model, blocks_profile):
    profile = blocks_profile
    usual = make_prediction(model, organs(), profile.caution_mi * 0.99)
    assert judge(usual, profile) == Verdict(Level.IN_DISTRIBUTION, ())
    for limit, level in (
        (profile.caution_mi, Level.CAUTION),
        (profile.out_of_distribution_mi, Level.OUT_OF_DISTRIBUTION),
    ):
        verdict = judge(make_prediction(model, organs(), limit * 1.01), profile)
        assert verdict.level == level
        assert "The passes disagree" in verdict.reasons[0]


@pytest.mark.parametrize(
    ("probabilities", "options", "level", "reason"),
    [
        (organs((0, 30, 30)), {}, Level.OUT_OF_DISTRIBUTION, "No CTV was found"),
        (organs((30, 1, 30)), {}, Level.OUT_OF_DISTRIBUTION, "Bladder measures 1.4 ml"),
        (organs((30, 30, 5)), {}, Level.CAUTION, "Rectum measures 7.2 ml"),
        (organs(confidence=0.6), {}, Level.CAUTION, "CTV is unusually doubtful"),
        (organs() * 0, {}, Level.OUT_OF_DISTRIBUTION, "no edge"),
        (organs(), {"passes": 3}, Level.CAUTION, "Only 3 passes"),
        (organs(), {"acquisition": Acquisition("CT")}, Level.OUT_OF_DISTRIBUTION, "is CT"),
        (organs(), {"acquisition": Acquisition("MR", "T1")}, Level.OUT_OF_DISTRIBUTION, "says T1"),
    ],
)
def test_agreement_between_passes_does_not_excuse_a_fault(
    model, blocks_profile, probabilities, options, level, reason
):
    verdict = judge(make_prediction(model, probabilities, **options), blocks_profile)
    assert verdict.level == level
    assert reason in verdict.reasons[0]


@pytest.mark.parametrize(
    ("axis", "step", "edge"),
    [
        (1, -1, "bottom"),
        (1, 1, "top"),
        (2, -1, "anterior edge"),
        (2, 11, "posterior edge"),
        (3, -1, "right"),
    ],
)
def test_a_target_at_the_edge_of_the_image_does_not_pass(model, blocks_profile, axis, step, edge):
    verdict = judge(make_prediction(model, np.roll(organs(), step, axis)), blocks_profile)
    reason = f"CTV reaches the {edge} of the image, so part of it may be missing."
    assert verdict == Verdict(Level.CAUTION, (reason,))


def test_an_organ_at_risk_may_run_out_of_the_image(model, blocks_profile):
    probabilities = organs()
    probabilities[1:] = np.roll(probabilities[1:], 1, axis=1)
    assert judge(make_prediction(model, probabilities), blocks_profile).reasons == ()


def test_only_the_tip_of_the_target_may_touch_an_edge(model, blocks_profile):
    for rows, level in ((6, Level.IN_DISTRIBUTION), (9, Level.CAUTION)):
        probabilities = organs()
        probabilities[0, 0, 1 : rows + 1, 1:41] = 1
        assert judge(make_prediction(model, probabilities), blocks_profile).level == level


@pytest.mark.parametrize(("volume_ml", "cautions"), [(354, 0), (500, 0), (900, 1)])
def test_a_full_bladder_is_usual(model, blocks_profile, volume_ml, cautions):
    evidence = gather(make_prediction(model, organs()))
    bladder = evidence.structures["Bladder"].changed(volume_ml=volume_ml)
    evidence = evidence.changed(structures=evidence.structures | {"Bladder": bladder})
    assert len(weigh(evidence, blocks_profile).reasons) == cautions


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_an_optional_structure_may_be_absent_or_small(model, blocks_profile, rows):
    limits = blocks_profile.structures
    optional = limits | {"Rectum": limits["Rectum"].changed(optional=True)}
    prediction = make_prediction(model, organs((30, 30, rows)))
    assert judge(prediction, blocks_profile).reasons
    assert not judge(prediction, blocks_profile.changed(structures=optional)).reasons


@pytest.mark.real_data
@pytest.mark.parametrize("case", ["promise12-05", "promise12-27", "promise12-46"])
@pytest.mark.parametrize("side", [-1, 1])
def test_an_implants_void_beside_the_gland_draws_a_warning(predictor, profile, case, side):
    scan, labels = next(c for c in read_cases(COHORT) if c.name == case).load(
        open_model("prostate-t2").settings.structures, predictor.model.settings.input
    )
    places = np.moveaxis(np.indices(labels.shape), 0, -1) - np.argwhere(labels == 1).mean(axis=0)
    void = np.linalg.norm(places * scan.grid.spacing_mm - (0, 0, 45 * side), axis=-1) < 35
    prediction = predictor.predict(Scan.from_array(scan.voxels * ~void, scan.grid), Sampling(4))
    assert "hip implant" in " ".join(judge(prediction, profile).reasons)


def test_the_size_estimator_finds_the_magnification_among_other_variation():
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(6, 40))

    def features(factors):
        causes = np.c_[np.log(factors), rng.normal(0, 0.3, (len(factors), 5))]
        return (9 + causes @ directions) ** 2

    known = np.tile([0.7, 1, 1.4], 20)
    estimator = SizeEstimator.fitted(features(known), known)
    found = list(map(estimator.magnification, features([0.7, 1, 1.2])))
    assert found == pytest.approx([0.7, 1, 1.2], abs=0.05)


def test_blank_slices_do_not_hide_a_target_that_is_cut_off(predictor, profile, pelvis_and_labels):
    scan, labels = pelvis_and_labels
    voxels = scan.voxels.copy()
    voxels[: round(np.argwhere(labels == 1)[:, 0].mean())] = 0
    verdict = judge(predictor.predict(Scan.from_array(voxels, scan.grid)), profile)
    assert "CTV reaches the bottom" in " ".join(verdict.reasons)


@pytest.mark.parametrize(
    ("kind", "level", "words"),
    [
        ("head-foot flip", 1, "Bladder lies further towards the feet"),
        ("ghosting", 0.7, "ghosting"),
        ("k-space spike", 0.5, "stripes"),
        ("blur", 3, "less fine detail"),
        ("noise", 0.7, "unlike those it knows"),
    ],
)
def test_a_shift_is_named_in_words(predictor, profile, pelvis_and_labels, kind, level, words):
    scan, _ = Shift(kind, level).apply(*pelvis_and_labels)
    assert words in " ".join(judge(predictor.predict(scan, Sampling(4)), profile).reasons)


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 40, 40), (3, 2, 90), (9, 17, 17)])
@pytest.mark.parametrize("coarser", [1, 4])
def test_any_image_and_feature_map_can_be_described(shape, coarser):
    rng = np.random.default_rng(0)
    slices, rows, columns = (-(-size // coarser) for size in shape)
    features = np.ones((slices, 5, rows, columns), np.float32) * np.arange(5)[:, None, None]
    probabilities = np.stack([np.ones(shape), np.zeros(shape)]).astype(np.float32)
    for image in (np.zeros(shape, np.float32), rng.random(shape, np.float32)):
        found = describe(image, make_grid(shape, (3, 1.25, 1.25)), probabilities, features)
        assert all(np.isfinite(values).all() for values in found.values())
        np.testing.assert_allclose(found["features"], [range(5), [0] * 5], atol=1e-4)


def test_features_are_far_only_off_the_directions_in_which_known_scans_vary():
    rng = np.random.default_rng(0)
    along, across = rng.normal(size=(2, 60))
    known = KnownFeatures.of((9 + rng.normal(size=(40, 1)) * along) ** 2)
    assert known.distance((9 + 2 * along) ** 2) < 0.05
    assert known.distance((9 + 2 * across) ** 2) > 1
    with pytest.raises(UQViewerError, match="not this model's"):
        known.distance([1.0])


def test_the_synthetic_pelvis_passes_and_its_ruins_do_not(predictor, profile, pelvis, prediction):
    assert judge(prediction, profile).level == Level.IN_DISTRIBUTION
    voxels = pelvis.voxels
    noise = np.random.default_rng(0).normal(0, voxels.max(), voxels.shape)
    for ruined in (voxels * 0, voxels * 0 + 7, noise, voxels + noise, -voxels, voxels[:, ::-1]):
        verdict = judge(predictor.predict(Scan.from_array(ruined, pelvis.grid)), profile)
        assert verdict.level == Level.OUT_OF_DISTRIBUTION


def test_one_slice_is_not_passed(predictor, profile, pelvis):
    scan = Scan.from_array(pelvis.voxels[12:13], make_grid((1, 256, 256), (3, 0.75, 0.75)))
    assert "cover only 3 mm" in judge(predictor.predict(scan), profile).reasons[0]


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("folder", "series"),
    [
        *[("prostatex_0001", id) for id in ("4", "5", "7.1", "8", "9", "11")],
        ("sts001_mr_t2_mim", "10"),
        ("ge_phantom/dicom", "2.1"),
        ("philips_enhanced_vs_classic/dicom/classic", "1901"),
    ],
)
def test_real_foreign_series_are_warned_of_without_their_headers(
    predictor, profile, folder, series
):
    scan = open_study(DICOM / folder).find(series).load()
    bare = predictor.predict(Scan.from_array(scan.voxels, scan.grid))
    assert judge(bare, profile).level != Level.IN_DISTRIBUTION


class TestChoosingASeries:
    GRID = make_grid((12, 8, 8))

    def write(self, folder, number, **attributes):
        return write_series(folder, np.ones(self.GRID.shape), self.GRID, number, **attributes)

    def test_the_only_t2_is_taken_and_a_second_needs_a_choice(self, model, tmp_path):
        self.write(tmp_path, 1, EchoTime=8)
        self.write(tmp_path, 2)
        assert choose_series(open_study(tmp_path), model.settings.input).id == "2"
        self.write(tmp_path, 3)
        with pytest.raises(ChoiceNeeded, match=r"--series: 2 \(pelvis\), 3"):
            choose_series(open_study(tmp_path), model.settings.input)

    def test_a_broken_t2_is_not_replaced_by_another_series(self, model, tmp_path):
        self.write(tmp_path, 1, EchoTime=8)
        self.write(tmp_path, 2)[5].unlink()
        with pytest.raises(UQViewerError, match="Series 2 is missing a slice"):
            choose_series(open_study(tmp_path), model.settings.input).load()

    def test_a_patient_is_never_guessed(self, model, tmp_path):
        self.write(tmp_path, 1, EchoTime=8, PatientID="A")
        self.write(tmp_path, 2, PatientID="B")
        with pytest.raises(ChoiceNeeded, match="2 patients"):
            choose_series(open_study(tmp_path), model.settings.input)

    @pytest.mark.real_data
    def test_real_studies(self, model):
        assert choose_series(open_study(DICOM / "prostatex_0000"), model.settings.input).id == "4"
        with pytest.raises(ChoiceNeeded, match=r"--series: 6 \(t2_tse_tra\), 10 \(t2_tse_tra\)\.$"):
            choose_series(open_study(DICOM / "prostatex_0001"), model.settings.input)
