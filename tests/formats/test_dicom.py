import shutil
import subprocess

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from tests.support.data import ALL_48_ORDERS, as_nibabel, make_grid, needs
from tests.support.dicom import load_only, write_enhanced, write_series, write_structure_set
from uqviewer.errors import UQViewerError
from uqviewer.formats.dicom.contrast import contrast_of
from uqviewer.formats.study import open_study
from uqviewer.imaging.orientation import AxisOrder
from uqviewer.selection.companions import load_scan
from uqviewer.selection.suitability import ChoiceNeeded, choose_series, misfit

GRID = make_grid(tilt_degrees=(18.5, -4, 2))
VOXELS = np.random.default_rng(0).integers(0, 999, GRID.shape)


def assert_is_the_original(scan):
    assert np.array_equal(scan.voxels, VOXELS)
    assert scan.grid.matches(GRID, 1e-3)


def test_all_48_ways_of_storing_a_tilted_volume_read_alike(tmp_path):
    for n, moves in enumerate(ALL_48_ORDERS):
        order = AxisOrder(tuple(map(tuple, moves)))
        write_series(tmp_path / str(n), order.apply(VOXELS), order.apply_to_grid(GRID))
        assert_is_the_original(load_only(tmp_path / str(n)))


def test_names_numbers_copies_and_stray_files_do_not_matter(tmp_path):
    folder = tmp_path / "Åsa ö" / "a"
    paths = write_series(
        folder,
        VOXELS,
        GRID,
        names=list("fbdace"),
        InstanceNumber=lambda index: index * 5 % 6,
        AcquisitionNumber=lambda index: index % 2,
    )
    shutil.copy(paths[2], folder / "copy")
    for stray in ("notes.txt", ".DS_Store", "._a.dcm"):
        (folder / stray).write_text("not an image")
    assert_is_the_original(load_only(tmp_path))


def test_one_file_opens_its_own_series(tmp_path):
    write_series(tmp_path, VOXELS + 1, GRID, number=2)
    assert_is_the_original(load_only(write_series(tmp_path, VOXELS, GRID, number=3)[4]))


def test_each_slice_has_its_own_rescale(tmp_path):
    write_series(tmp_path, VOXELS, GRID, RescaleSlope=lambda n: n + 1, RescaleIntercept=-7)
    assert np.array_equal(load_only(tmp_path).voxels, VOXELS * np.arange(1, 7)[:, None, None] - 7)


def test_identity_is_read(tmp_path):
    write_series(tmp_path, VOXELS, GRID, PatientName="Müller^Jörg")
    identity = load_only(tmp_path).identity
    assert (identity.patient_name, identity.acquired) == ("Müller Jörg", "2024-01-31 09:15")


def test_echoes_become_separate_volumes_with_their_own_contrast(tmp_path):
    write_series(tmp_path / "late", VOXELS, GRID, SeriesInstanceUID="1.9")
    write_series(tmp_path / "early", VOXELS + 1, GRID, SeriesInstanceUID="1.9", EchoTime=12)
    (series,) = open_study(tmp_path).series
    assert [part.acquisition.contrast for part in series.parts] == ["proton-density", "T2"]
    assert_is_the_original(series.parts[1].load())


def test_repeats_with_an_image_missing_are_refused(tmp_path):
    write_series(tmp_path / "a", VOXELS, GRID, SeriesInstanceUID="1.9")[0].unlink()
    write_series(tmp_path / "b", VOXELS + 1, GRID, SeriesInstanceUID="1.9")
    with pytest.raises(UQViewerError, match="missing or doubled"):
        load_only(tmp_path)


def test_series_that_share_a_number_get_distinct_ids(tmp_path):
    write_series(tmp_path / "a", VOXELS + 1, GRID, number=4, PatientID="A")
    write_series(tmp_path / "b", VOXELS, GRID, number=4, PatientID="B")
    study = open_study(tmp_path)
    assert_is_the_original(study.find("4B").load())
    with pytest.raises(UQViewerError, match=r"no series 4 .* 4a \(pelvis\), 4b"):
        study.find(4)


@pytest.mark.parametrize("gone", [1, 2, 4])
def test_a_missing_slice_is_located(tmp_path, gone):
    write_series(tmp_path, VOXELS, GRID)[gone].unlink()
    message = rf"missing a slice: there is a 6\.0 mm gap between slices {gone} and {gone + 1}"
    with pytest.raises(UQViewerError, match=message):
        load_only(tmp_path)


def test_a_displaced_slice_is_refused(tmp_path):
    path = write_series(tmp_path, VOXELS, GRID)[3]
    dataset = pydicom.dcmread(path)
    dataset.ImagePositionPatient[0] = f"{dataset.ImagePositionPatient[0] + 0.8:.4f}"
    dataset.save_as(path)
    with pytest.raises(UQViewerError, match="unevenly placed"):
        load_only(tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("names", [None, [f"IM{n}" for n in range(6)]])
def test_an_end_slice_cut_anywhere_is_named_and_never_dropped(tmp_path, names):
    path = write_series(tmp_path, VOXELS, GRID, names=names)[-1]
    whole = path.read_bytes()
    for length in [*range(0, len(whole), 7), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(UQViewerError, match=f"{path.name} is truncated"):
            load_only(tmp_path)


def test_a_damaged_file_spoils_only_its_own_series(tmp_path):
    write_series(tmp_path, VOXELS, GRID, number=1)
    path = write_series(tmp_path, VOXELS, GRID, number=2)[0]
    path.write_bytes(path.read_bytes()[:-50])
    whole, broken = open_study(tmp_path).series
    assert_is_the_original(whole.load())
    assert "truncated" in broken.problem


def test_images_without_a_position_are_refused(tmp_path):
    write_series(tmp_path, VOXELS, GRID, ImagePositionPatient=None)
    with pytest.raises(UQViewerError, match="does not say where its images lie"):
        load_only(tmp_path)


def test_a_file_replaced_after_listing_is_refused(tmp_path):
    write_series(tmp_path, VOXELS, GRID)
    (series,) = open_study(tmp_path).series
    write_series(tmp_path, VOXELS, GRID, PatientID="someone else")
    with pytest.raises(UQViewerError, match="changed after it was listed"):
        series.load()


def test_folders_and_files_with_no_scan_say_why(tmp_path):
    with pytest.raises(UQViewerError, match="is empty"):
        open_study(tmp_path)
    with pytest.raises(UQViewerError, match="no such file"):
        open_study(tmp_path / "absent")
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(UQViewerError, match="no DICOM, NIfTI, NRRD or MetaImage files"):
        open_study(tmp_path)
    with pytest.raises(UQViewerError, match="is not DICOM, NIfTI"):
        open_study(tmp_path / "notes.txt")


@needs("dcmconv")
@pytest.mark.parametrize(
    "command",
    [
        "dcmconv +ti",
        "dcmconv +tb",
        "dcmconv +td",
        "dcmconv +ti -F",
        "dcmconv +te -F",
        "dcmcrle",
        "dcmcjpeg +e1",
        "dcmcjpeg +el",
        "dcmcjpls",
        "dcmcjpeg +e1 +fs 1 -ot",
    ],
)
def test_other_encodings_written_by_dcmtk_read_alike(tmp_path, command):
    for path in write_series(tmp_path, VOXELS, GRID):
        subprocess.run([*command.split(), path, path], check=True)
    assert_is_the_original(load_only(tmp_path))


@pytest.mark.parametrize(
    ("description", "echo_ms", "repetition_ms", "contrast"),
    [
        ("T2 3D Tra 2min", 278, 1535, "T2"),
        ("t2_tse_tra_noFS", 104, 5660, "T2"),
        ("T2W TSE", None, None, "T2"),
        ("t2_tse_fs_tra", 104, 5660, "fat-suppressed"),
        ("AX T2 FAT SAT", None, None, "fat-suppressed"),
        ("t2_localizer", None, None, "localizer"),
        ("T2 MR-sim MAP loc 2", 100, 3000, "T2"),
        ("T2 after diff", 100, 3000, "T2"),
        ("T2 planning", 10, 500, "T1"),
        ("pelvis", 10, 600, "T1"),
        ("pelvis", None, None, ""),
    ],
)
def test_contrast(description, echo_ms, repetition_ms, contrast):
    dataset = pydicom.Dataset()
    dataset.SeriesDescription = description
    assert contrast_of(dataset, echo_ms, repetition_ms) == contrast


@needs("dcmcjpeg")
@pytest.mark.parametrize("process", ["+eb", "+ee"])
def test_lossy_jpeg_decodes_as_dcmtk_decodes_it(tmp_path, process):
    for path in write_series(tmp_path / "lossy", VOXELS, GRID, BitsStored=12, HighBit=11):
        subprocess.run(["dcmcjpeg", process, path, path], check=True)
    for path in shutil.copytree(tmp_path / "lossy", tmp_path / "plain").iterdir():
        subprocess.run(["dcmdjpeg", path, path], check=True)
    ours, theirs = (load_only(tmp_path / name).voxels for name in ("lossy", "plain"))
    assert np.abs(ours - theirs).max() < theirs.std() / 50


@pytest.mark.parametrize("name", ["JPEG2000Lossless", "HTJ2K", "JPEG-LS", "JPEG lossless"])
def test_signed_compressed_pixels_keep_their_sign(tmp_path, name):
    signed = (VOXELS - 500).astype(np.int16)
    for path, plane in zip(write_series(tmp_path, VOXELS, GRID), signed, strict=True):
        dataset = pydicom.dcmread(path)
        syntax, stream = {
            "JPEG2000Lossless": (
                uid.JPEG2000Lossless,
                imagecodecs.jpeg2k_encode(plane, codecformat="J2K"),
            ),
            "HTJ2K": (uid.HTJ2KLossless, imagecodecs.htj2k_encode(plane, reversible=True)),
            "JPEG-LS": (uid.JPEGLSLossless, imagecodecs.jpegls_encode(plane.view(np.uint16))),
            "JPEG lossless": (
                uid.JPEGLosslessSV1,
                imagecodecs.jpeg8_encode(plane.view(np.uint16), lossless=True, bitspersample=16),
            ),
        }[name]
        dataset.PixelRepresentation, dataset.PixelData = 1, encapsulate([bytes(stream)])
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(path)
    assert np.array_equal(load_only(tmp_path).voxels, signed)


def test_enhanced_frames_are_placed_by_their_own_groups(tmp_path):
    write_enhanced(tmp_path / "a", [VOXELS + 1, VOXELS], GRID, echoes_ms=(12, 100))
    (series,) = open_study(tmp_path / "a").series
    assert [part.acquisition.contrast for part in series.parts] == ["proton-density", "T2"]
    assert_is_the_original(series.parts[1].load())
    dataset = pydicom.dcmread(tmp_path / "a")
    del dataset.SharedFunctionalGroupsSequence
    dataset.save_as(tmp_path / "a")
    with pytest.raises(UQViewerError, match="does not say where its images lie"):
        load_only(tmp_path)


def test_pixel_spacing_gives_the_distance_between_rows_first(tmp_path):
    write_series(tmp_path, VOXELS, make_grid(), PixelSpacing=[0.5, 2])
    grid = load_only(tmp_path).grid
    assert np.diff(grid.to_patient_mm([(0, 0, 0), (1, 1, 1)]), axis=0).tolist() == [[2, 0.5, 3]]


@pytest.mark.parametrize("odd", [{"SeriesInstanceUID": None}, {"EchoTime": [100, 120]}])
def test_unusual_headers_are_not_damage(tmp_path, odd):
    write_series(tmp_path, VOXELS, GRID, **odd)
    assert_is_the_original(load_only(tmp_path))


class TestChoosing:
    GRID = make_grid((12, 10, 8), (3, 1, 1))
    VOXELS = np.random.default_rng(0).integers(0, 999, GRID.shape).astype(np.int16)

    @pytest.fixture
    def choose(self, model, tmp_path):
        return lambda: choose_series(open_study(tmp_path), model.settings.input)

    def write(self, folder, number=1, **attributes):
        return write_series(folder, self.VOXELS, self.GRID, number, **attributes)

    @pytest.mark.parametrize("kept_bytes", [0, 100, 300, -30])
    def test_another_series_never_stands_in_for_a_ruined_t2(self, tmp_path, choose, kept_bytes):
        self.write(tmp_path / "repeat", 1)
        for path in self.write(tmp_path / "t2", 2):
            path.write_bytes(path.read_bytes()[:kept_bytes])
        with pytest.raises(ChoiceNeeded):
            choose()

    @pytest.mark.parametrize(
        ("other", "patients"),
        [
            ({"PatientID": "P2"}, 2),
            ({"PatientName": "Other"}, 2),
            ({"PatientName": "TEST PATIENT"}, 1),
        ],
    )
    def test_several_patients_are_never_chosen_between(self, tmp_path, choose, other, patients):
        self.write(tmp_path, 1)
        self.write(tmp_path, 2, EchoTime=10, **other)
        if patients == 1:
            assert choose().id == "1"
        else:
            with pytest.raises(ChoiceNeeded, match="of 2 patients"):
                choose()

    def test_a_localizer_is_told_by_its_name_only_if_its_slices_agree(self, tmp_path, choose):
        self.write(tmp_path, 1, SeriesDescription="T2 tra after loc")
        thick = make_grid(self.GRID.shape, (8, 1, 1))
        write_series(tmp_path, self.VOXELS, thick, 2, SeriesDescription="t2_localizer")
        assert choose().id == "1"

    def test_contours_alone_are_no_scan(self, tmp_path, choose):
        for name in "ab":
            write_structure_set(tmp_path / name, {1: ("CTV", [])})
        with pytest.raises(UQViewerError, match="holds only contours"):
            choose()

    def test_files_beside_a_dicom_series(self, tmp_path, choose, model):
        self.write(tmp_path, 4)
        nibabel.save(as_nibabel(self.VOXELS, self.GRID), tmp_path / "copy.nii")
        nibabel.save(as_nibabel(self.VOXELS // 400, self.GRID), tmp_path / "labels.nii")
        assert choose().id == "4"
        assert "label map" in misfit(open_study(tmp_path).series[-1], model.settings.input)
        elsewhere = self.GRID.part((9, 9, 9), self.GRID.shape)
        nibabel.save(as_nibabel(self.VOXELS, elsewhere), tmp_path / "unrelated.nii")
        with pytest.raises(ChoiceNeeded, match="name no patient"):
            choose()

    def test_a_sagittal_3d_scan_fits_and_a_sagittal_stack_does_not(self, tmp_path, choose):
        for number, slice_mm in ((1, 4), (2, 1)):
            grid = make_grid((12, 40, 40), (slice_mm, 1, 1), (0, 90, 0))
            write_series(tmp_path, np.ones(grid.shape), grid, number)
        assert (choose().id, choose().plane) == ("2", "sagittal")
        assert choose().load().grid.plane == "transverse"

    def test_companions_come_from_the_same_session(self, tmp_path, model):
        def companions(*ids):
            study, wanted = open_study(tmp_path), model.settings.input.changed(companions=("ADC",))
            return [
                c.identity.series_id
                for c in load_scan(study, study.find(1), wanted, ids).companions
            ]

        adc = {"ImageType": ["DERIVED", "PRIMARY", "ADC"]}
        self.write(tmp_path, 1)
        self.write(tmp_path, 2, FrameOfReferenceUID="1.9", **adc)
        with pytest.raises(UQViewerError, match="also reads ADC, and this session has no such"):
            companions()
        with pytest.raises(UQViewerError, match="another patient or frame"):
            companions(2)
        self.write(tmp_path, 3, **adc)
        assert companions() == ["3"]
        self.write(tmp_path, 4, **adc)
        with pytest.raises(ChoiceNeeded, match=r"--companion: 3 .*, 4"):
            companions()
        assert companions(4) == ["4"]
