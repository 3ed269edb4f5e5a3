"""Files as other programs really write them are read, or refused with the true cause.

A docstring names the public report that a test was made from.
"""

import gzip
import shutil
import zlib
from contextlib import suppress

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset, write_file_meta_info

from tests.support.data import SHARED, as_nibabel, make_grid
from tests.support.dicom import dicom_scan, load_only, rectangle, write_series, write_structure_set
from uqviewer import api
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.context import item
from uqviewer.formats.contours.reading import open_contours
from uqviewer.formats.dicom.headers import Plane
from uqviewer.formats.dicom.stacks import grid_from, normal_of
from uqviewer.formats.study import open_study
from uqviewer.imaging.scan import Scan
from uqviewer_app.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# Frames of 21 x 13 bits do not end on a byte.
GRID = make_grid((8, 21, 13), (3, 0.5, 0.5), (18.5, -4, 2))
VOXELS = np.random.default_rng(0).integers(0, 999, GRID.shape).astype(np.int16)
LABELS = np.zeros(GRID.shape, np.uint8)
LABELS[1, 2:5, 2:6], LABELS[2, 6:9, 1:4], LABELS[:7, 7:9, 5:7] = 1, 2, 3


def assert_is_the_scan(path):
    scan = load_only(path)
    assert np.array_equal(scan.voxels, VOXELS)
    assert scan.grid.matches(GRID, 1e-3)


def change(path, **attributes):
    dataset = pydicom.dcmread(path)
    dataset.update(attributes)
    dataset.save_as(path)
    return path


class TestSeries:
    @pytest.fixture
    def paths(self, tmp_path):
        return write_series(tmp_path / "t2", VOXELS, GRID)

    def copy(self, path, **attributes):
        copied = shutil.copy(path, path.with_name(f"copy of {path.name}"))
        return change(copied, SOPInstanceUID=uid.generate_uid(), **attributes)

    @pytest.mark.parametrize("doubled", [[3], [0, 7], range(8)])
    def test_slices_sent_twice(self, tmp_path, paths, doubled):
        """icometrix/dicom2nifti#21"""
        for index in doubled:
            self.copy(paths[index])
        assert_is_the_scan(tmp_path)

    def test_two_different_slices_in_one_place_are_refused(self, tmp_path, paths):
        self.copy(paths[3], PixelData=VOXELS[4].tobytes())
        with pytest.raises(UQViewerError, match="missing or doubled"):
            load_only(tmp_path)

    @pytest.mark.parametrize(
        "stray",
        [
            {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]},
            {"ImageType": ["DERIVED", "SECONDARY"], "PixelData": VOXELS[0].tobytes()},
            {"SOPClassUID": uid.SecondaryCaptureImageStorage, "ImagePositionPatient": None},
        ],
    )
    def test_a_localizer_or_picture_in_the_series(self, tmp_path, paths, stray):
        """DIAGNijmegen/picai_prep#39, icometrix/dicom2nifti#60"""
        self.copy(paths[3], InstanceNumber=99, **stray)
        assert_is_the_scan(tmp_path)
        assert load_only(tmp_path).dicom.images[0].class_uid == uid.MRImageStorage
        assert main(["convert", str(tmp_path / "t2"), "--out", str(tmp_path / "t2.nii")]) == 0
        assert_is_the_scan(tmp_path / "t2.nii")

    @pytest.mark.parametrize("index", [3, 7])
    def test_a_slice_with_another_orientation_is_not_dropped(self, tmp_path, paths, index):
        """DIAGNijmegen/rse-panimg#126"""
        change(paths[index], ImageOrientationPatient=[0, 1, 0, 0, 0, -1])
        with pytest.raises(UQViewerError, match=r"missing a slice|holds 2 volumes"):
            load_only(tmp_path)

    def test_a_cut_copy_beside_the_whole_file(self, tmp_path, paths):
        paths[0].with_suffix(".part").write_bytes(paths[7].read_bytes()[:-40])
        assert_is_the_scan(tmp_path)

    @pytest.mark.parametrize("implicit", [True, False])
    def test_data_in_another_encoding_than_the_header_names(self, tmp_path, paths, implicit):
        """fo-dicom/fo-dicom#49"""
        for path in paths:
            dataset, meta, body = pydicom.dcmread(path), DicomBytesIO(), DicomBytesIO()
            named = uid.ExplicitVRLittleEndian if implicit else uid.ImplicitVRLittleEndian
            dataset.file_meta.TransferSyntaxUID = named
            write_file_meta_info(meta, dataset.file_meta)
            body.is_little_endian, body.is_implicit_VR = True, implicit
            write_dataset(body, dataset)
            path.write_bytes(bytes(128) + b"DICM" + meta.getvalue() + body.getvalue())
        assert_is_the_scan(tmp_path)

    def test_a_decimal_comma_is_read_and_other_nonsense_is_quoted(self, tmp_path, paths):
        """dcmjs-org/dcmjs#287"""
        for path in paths:
            path.write_bytes(path.read_bytes().replace(b"0.500000", b"0,500000"))
        assert_is_the_scan(tmp_path)
        paths[2].write_bytes(paths[2].read_bytes().replace(b"0,500000", b"0.5 mm  "))
        with pytest.raises(UQViewerError, match=r"has '0\.5 mm' where a number belongs"):
            load_only(tmp_path)

    @pytest.mark.parametrize("padding", [bytes(3), bytes(512), b"\r\n", b"trailing rubbish"])
    def test_bytes_after_the_pixels(self, tmp_path, paths, padding):
        for path in paths:
            path.write_bytes(path.read_bytes() + padding)
        assert_is_the_scan(tmp_path)

    def test_a_character_set_that_does_not_exist(self, tmp_path, paths):
        """pydicom/pydicom#1166"""
        for path in paths:
            path.write_bytes(path.read_bytes().replace(b"ISO_IR 192", b"UNKNOWN 12"))
        api.export_labels(tmp_path / "rs.dcm", load_only(tmp_path), LABELS)
        assert pydicom.dcmread(tmp_path / "rs.dcm").SpecificCharacterSet == "ISO_IR 100"


class TestSeg:
    @pytest.fixture
    def scan(self, tmp_path):
        return dicom_scan(tmp_path / "images", GRID)

    @pytest.fixture
    def seg(self, tmp_path, scan):
        api.export_labels(tmp_path / "seg.dcm", scan, LABELS, model="prostate-t2")
        return pydicom.dcmread(tmp_path / "seg.dcm")

    @pytest.fixture
    def read(self, tmp_path, scan, seg):
        def read():
            seg.save_as(tmp_path / "odd.dcm")
            return api.read_labels(tmp_path / "odd.dcm", scan, model="prostate-t2")

        return read

    def frames(self, seg):
        bits = np.unpackbits(np.frombuffer(seg.PixelData, np.uint8), bitorder="little")
        return bits[: seg.NumberOfFrames * 273].reshape(-1, 21, 13)

    def packed(self, bits):
        return np.packbits(bits, bitorder="little").tobytes()

    def make_fractional(self, seg, inside):
        seg.PixelData = (self.frames(seg) * inside).tobytes()
        seg.update(item(SegmentationType="FRACTIONAL", MaximumFractionalValue=255))
        seg.update(item(BitsAllocated=8, BitsStored=8, HighBit=7))

    def test_a_fractional_seg_of_ones(self, seg, read):
        """dcmjs-org/dcmjs#309"""
        self.make_fractional(seg, 1)
        labels, notes = read()
        assert np.array_equal(labels, LABELS)
        assert notes == ["odd.dcm holds only 0 and 1, so 1 is taken as wholly inside."]

    def test_a_fractional_seg_that_is_nowhere_half_is_never_silently_empty(self, seg, read):
        self.make_fractional(seg, 100)
        with pytest.raises(UQViewerError, match="nowhere above one half"):
            read()

    @pytest.mark.parametrize("breaks", [range(1, 9), [1, 2]])
    def test_frames_or_segments_that_are_padded_to_a_byte(self, seg, read, breaks):
        """QIICR/dcmqi#341, dcmjs-org/dcmjs#66"""
        whole = len(seg.PixelData)
        seg.PixelData = b"".join(map(self.packed, np.split(self.frames(seg), breaks)))
        assert len(seg.PixelData) > whole
        assert np.array_equal(read()[0], LABELS)

    @pytest.mark.parametrize("name", ["RLE", "RLE of bytes", "JPEG 2000", "deflate"])
    def test_compressed_bits(self, seg, read, name):
        def rle(content):
            return np.array([1, 64, *[0] * 14], "<u4").tobytes() + imagecodecs.packbits_encode(
                content
            )

        syntax, encode = {
            "RLE": (uid.RLELossless, lambda frame: rle(self.packed(frame))),
            "RLE of bytes": (uid.RLELossless, lambda frame: rle(frame.tobytes())),
            "JPEG 2000": (
                uid.JPEG2000Lossless,
                lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="J2K"),
            ),
            "deflate": (uid.RLELossless, lambda f: zlib.compress(self.packed(f), wbits=-15)),
        }[name]
        seg.PixelData = encapsulate([bytes(encode(frame)) for frame in self.frames(seg)])
        seg.file_meta.TransferSyntaxUID = syntax
        if name == "deflate":
            seg["PixelData"].is_undefined_length = True
            seg.file_meta.TransferSyntaxUID = uid.UID("1.2.840.10008.1.2.8.1")
            seg.save_as = lambda path: pydicom.dcmwrite(
                path, seg, implicit_vr=False, little_endian=True, force_encoding=True
            )
        assert np.array_equal(read()[0], LABELS)

    def test_placeholder_labels_give_way_to_the_codes(self, seg, read):
        """Project-MONAI/MONAI#4238"""
        for number, segment in enumerate(seg.SegmentSequence):
            segment.SegmentLabel = f"Segment_{number}"
        assert np.array_equal(read()[0], LABELS)

    def test_no_reference_to_its_images_and_no_modality(self, seg, read):
        """OHIF/Viewers#4030, dcmjs-org/dcmjs#198"""
        del seg.ReferencedSeriesSequence, seg.Modality
        for group in seg.PerFrameFunctionalGroupsSequence:
            del group.DerivationImageSequence
        assert np.array_equal(read()[0], LABELS)

    def test_frames_that_name_no_segment(self, seg, read):
        """OHIF/Viewers#2252"""
        for group in seg.PerFrameFunctionalGroupsSequence:
            del group.SegmentIdentificationSequence
        with pytest.raises(UQViewerError, match="which of its segments frame 1 belongs to"):
            read()
        del seg.SegmentSequence[1:]
        assert np.array_equal(read()[0], LABELS > 0)

    @pytest.mark.real_data
    @pytest.mark.parametrize("ending", ["", "_rle", "_j2k", "_deflate"])
    def test_pydicoms_compressed_samples(self, ending):
        path = SHARED / "compressed-seg" / f"liver{ending}.dcm"
        seg = pydicom.dcmread(path)
        shared = seg.SharedFunctionalGroupsSequence[0]
        spacing = tuple(shared.PixelMeasuresSequence[0].PixelSpacing)
        plane = Plane((512, 512), spacing, (1, 0, 0, 0, 1, 0), 1)
        first = seg.PerFrameFunctionalGroupsSequence[0].PlanePositionSequence[0]
        grid = grid_from(plane, 3, np.array(first.ImagePositionPatient), normal_of(plane))
        scan = Scan.from_array(np.zeros(grid.shape), grid)
        assert open_contours(path).regions[0].draw(scan).boxed.count == 107_098


class TestStructureSet:
    SQUARE = rectangle(GRID, 3, (2, 6), (2, 6))

    @pytest.fixture
    def dataset(self, tmp_path):
        return pydicom.dcmread(write_structure_set(tmp_path / "a", {1: ("CTV", [self.SQUARE])}))

    @pytest.fixture
    def read(self, tmp_path, dataset):
        def read(**changed):
            dataset.ROIContourSequence[0].ContourSequence[0].update(changed)
            dataset.save_as(tmp_path / "odd")
            contours = open_contours(tmp_path / "odd")
            patches = contours.patches(dicom_scan(tmp_path / "images", GRID), contours.regions)
            return [patch.boxed.count for patch in patches]

        return read

    @pytest.mark.parametrize("odd", [{"ContourGeometricType": None}, {"NumberOfContourPoints": 12}])
    def test_what_scripts_get_wrong(self, read, odd):
        """bhklab/med-imagetools#373"""
        assert read(**odd) == [16]

    def test_a_contour_that_is_there_twice_does_not_cancel_itself(self, dataset, read):
        contours = dataset.ROIContourSequence[0].ContourSequence
        contours.append(contours[0])
        assert read() == [16]

    def test_contours_of_an_roi_that_is_not_described_are_kept(self, dataset, read):
        """OHIF/Viewers#1897"""
        dataset.StructureSetROISequence[0].ROINumber = 2
        assert read() == [0, 16]

    def test_faults_are_named(self, dataset, read):
        """Sikerdebaard/dcmrtstruct2nii#7, brianmanderson/Dicom_RT_and_Images_to_Mask#22"""
        with pytest.raises(UQViewerError, match="with 1 of its 4 points"):
            read(ContourData=[1, 2, 3])
        with pytest.raises(UQViewerError, match="13 coordinates, where each point needs three"):
            read(ContourData=[1] * 13)
        del dataset.StructureSetROISequence
        with pytest.raises(UQViewerError, match="has no StructureSetROISequence"):
            read()

    def test_a_set_with_no_contour_at_all_is_refused(self, tmp_path):
        """qurit/rt-utils#67"""
        path = write_structure_set(tmp_path / "a", {1: ("CTV", [])})
        with pytest.raises(UQViewerError, match="is empty"):
            api.read_labels(path, dicom_scan(tmp_path / "images", GRID))


class TestVolumeFiles:
    @pytest.fixture
    def write(self, tmp_path):
        def write(name, compressed=False):
            nibabel.save(as_nibabel(VOXELS, GRID), tmp_path / "in.nii")
            SimpleITK.WriteImage(
                SimpleITK.ReadImage(tmp_path / "in.nii"), tmp_path / name, compressed
            )
            return tmp_path / name

        return write

    def edit(self, path, old, new):
        assert old in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(old, new, 1))
        return path

    def without(self, path, field):
        return self.edit(path, field + b" =", b"Other =")

    @pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
    def test_no_flipped_bit_in_compressed_voxels_goes_unseen(self, write, name):
        whole = (path := write(name, compressed=True)).read_bytes()
        for position in range(len(whole) - 1500, len(whole), 13):
            damaged = bytearray(whole)
            damaged[position] ^= 1 << position % 8
            path.write_bytes(damaged)
            # A stream has a few bits that mean nothing.
            with suppress(UQViewerError):
                assert_is_the_scan(path)

    @pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr", "a.mha", "a.mhd"])
    def test_a_path_beyond_ascii(self, tmp_path, write, name):
        write(name, compressed=True)
        (folder := tmp_path / "Müller 山田").mkdir()
        for path in list(tmp_path.glob("a.*")):
            path.rename(folder / path.name)
        assert_is_the_scan(folder / name)

    @pytest.mark.parametrize(
        ("space", "signs"),
        [("right-anterior-superior-time", (-1, -1, 1)), ("LAST", (1, -1, 1)), ("RAS", (-1, -1, 1))],
    )
    @pytest.mark.parametrize("encoding", ["raw", "gzip", "ascii"])
    def test_each_anatomical_space_of_nrrd(self, tmp_path, space, signs, encoding):
        """MIC-DKFZ/BodyPartRegression#12"""
        timed = space != "RAS"

        def vector(values_mm):
            values_cm = np.multiply(values_mm, signs) / 10
            return f"({','.join(map(str, [*values_cm, *[0] * timed]))})"

        steps = " ".join(map(vector, GRID.steps_mm[::-1])) + " (0,0,0,2)" * timed
        header = (
            f"NRRD0004\r\n# a comment\r\ntype: signed short\r\ndimension: {3 + timed}\r\n"
            f"space: {space}\r\nsizes: 13 21 8{' 1' * timed}\r\nspace directions: {steps}\r\n"
            f'space units: "cm" "cm" "cm"\r\nendian: big\r\nencoding: {encoding}\r\n'
            f"space origin: {vector(GRID.origin_mm)}\r\n\r\n"
        )
        raw = VOXELS.astype(">i2").tobytes()
        text = " ".join(map(str, VOXELS.ravel())).encode()
        content = {
            "raw": raw,
            "gzip": gzip.compress(raw[:99]) + gzip.compress(raw[99:]),
            "ascii": text,
        }[encoding]
        (tmp_path / "a.nrrd").write_bytes(header.encode() + content)
        assert_is_the_scan(tmp_path / "a.nrrd")

    def test_no_orientation_is_guessed(self, write):
        """InsightSoftwareConsortium/ITK#1017"""
        for make, cause in (
            (
                lambda: self.edit(write("a.nrrd"), b"left-posterior-superior", b"3D-right-handed"),
                "3d",
            ),
            (lambda: self.without(write("a.mha"), b"ElementSpacing"), "no ElementSpacing"),
            (
                lambda: self.without(
                    self.without(write("a.mha"), b"TransformMatrix"), b"Orientation"
                ),
                "no TransformMatrix",
            ),
        ):
            with pytest.raises(UQViewerError, match=f"does not say how it is oriented .*{cause}"):
                load_only(make())

    def test_metaimage_whose_two_orientations_disagree(self, tmp_path):
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(VOXELS), path := tmp_path / "a.mha")
        with pytest.raises(UQViewerError, match="says RAI, and its other field LPI"):
            load_only(self.edit(path, b"RAI", b"LPI"))

    def test_a_data_file_for_each_slice_and_one_that_is_missing(self, tmp_path, write):
        path = self.edit(write("a.mhd"), b"a.raw", b"s%02d.raw 1 8 1")
        for number, plane in enumerate(VOXELS, start=1):
            (tmp_path / f"s{number:02}.raw").write_bytes(plane.tobytes())
        assert_is_the_scan(path)
        (tmp_path / "s03.raw").unlink()
        with pytest.raises(UQViewerError, match=r"'s03\.raw', which is missing"):
            load_only(path)

    def test_a_header_with_too_small_sizes_is_refused(self, write):
        with pytest.raises(UQViewerError, match="more voxels than its header says"):
            load_only(self.edit(write("a.nrrd"), b"sizes: 13", b"sizes: 12"))

    @pytest.mark.parametrize("names", [("a.nii", "b.nii.gz"), ("a.nii.gz", "b.nii")])
    def test_nifti_whose_name_is_wrong_about_gzip(self, tmp_path, write, names):
        """nipy/nibabel#898"""
        assert_is_the_scan(write(names[0], compressed=True).rename(tmp_path / names[1]))

    def test_another_file_under_a_volumes_name_is_not_called_damaged(self, tmp_path):
        for name in ("a.nii.gz", "a.nrrd"):
            (tmp_path / name).write_text("<html>Sign in</html>\n" * 50)
            assert "does not start as" in open_study(tmp_path / name).series[0].problem
