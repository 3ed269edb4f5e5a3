"""An ROI that nobody edits leaves an RTSTRUCT export as it came."""

from dataclasses import replace

import numpy as np
import pydicom
import pytest
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from tests.support.checkers import dciodvfy_errors
from tests.support.data import DICOM, make_grid, needs
from tests.support.dicom import dicom_scan
from uqviewer.formats.contours.context import item
from uqviewer.formats.contours.reading import open_contours
from uqviewer.formats.contours.regions import Patch, Remarks, Roi, RoiLayer
from uqviewer.formats.contours.writing import write_contours
from uqviewer.formats.kinds import Format
from uqviewer.formats.study import open_study

GRID = make_grid((7, 23, 37), (3, 0.7, 0.9), (18.5, -4, 2))


def contour(kind, indices):
    points = GRID.to_patient_mm(indices).round(5)
    stale = item(ReferencedSOPClassUID="1.2.840.10008.5.1.4.1.1.4", ReferencedSOPInstanceUID="1.2")
    return item(
        ContourImageSequence=[stale],
        ContourGeometricType=kind,
        NumberOfContourPoints=len(points),
        ContourData=points.ravel().tolist(),
    )


def ring(height):
    angles = np.linspace(0, 6, 20)
    indices = np.c_[np.full(20, height), 11 + 7 * np.sin(angles), 18 + 9 * np.cos(angles)]
    return contour("CLOSED_PLANAR", indices)


@pytest.fixture
def scan(tmp_path):
    return dicom_scan(tmp_path / "images", GRID)


@pytest.fixture(params=[ImplicitVRLittleEndian, ExplicitVRLittleEndian])
def source(tmp_path, scan, request):
    drawn = {
        "PTV é": [ring(2), ring(3)],
        "Marker": [contour("POINT", [(2.4, 5, 6)])],
        "Urethra": [contour("OPEN_NONPLANAR", [(1, 5, 6), (2.5, 6, 6), (4, 6, 7)])],
        "Between": [ring(1.4), ring(2.4), ring(3.4)],
        "Nothing": [],
    }
    path, empty = tmp_path / "source.dcm", Patch.of(np.zeros(GRID.shape, bool))
    layers = [RoiLayer(Roi(10 + n, name), empty) for n, name in enumerate(drawn)]
    write_contours(path, Format.RTSTRUCT, scan, layers, Remarks())
    dataset = pydicom.dcmread(path)
    dataset.decode()
    dataset.SpecificCharacterSet = "ISO_IR 100"
    for each, contours in zip(dataset.ROIContourSequence, drawn.values(), strict=True):
        each.ContourSequence = contours
    dataset.StructureSetROISequence[0].ROIDescription = "Zoë's margin"
    dataset.StructureSetROISequence[0].ROIGenerationAlgorithm = "MANUAL"
    dataset.RTROIObservationsSequence[0].ROIInterpreter = "Müller^Jörg"
    dataset.RTROIObservationsSequence[1].RTROIInterpretedType = "MARKER"
    dataset.file_meta.TransferSyntaxUID = request.param
    dataset.save_as(path)
    return path


def layers_in(path, scan):
    contours = open_contours(path)
    patches = contours.patches(scan, contours.regions)
    return [
        RoiLayer(Roi(n, region.name, original=region.original), patch)
        for n, (region, patch) in enumerate(zip(contours.regions, patches, strict=True), start=1)
    ]


def shapes(dataset):
    return [
        [(c.ContourGeometricType, list(c.ContourData)) for c in each.get("ContourSequence", [])]
        for each in dataset.ROIContourSequence
    ]


@needs("dciodvfy")
def test_coordinates_and_attributes_stay_and_references_are_this_scans(tmp_path, scan, source):
    layers = layers_in(source, scan)
    layers[1] = RoiLayer(replace(layers[1].roi, name="Złoto", colour="#010203"), layers[1].patch)
    write_contours(out := tmp_path / "out.dcm", Format.RTSTRUCT, scan, layers, Remarks())
    written = pydicom.dcmread(out)
    assert shapes(written) == shapes(pydicom.dcmread(source))
    described, observed = written.StructureSetROISequence, written.RTROIObservationsSequence
    assert [(r.ROINumber, r.ROIName) for r in described][:2] == [(1, "PTV é"), (2, "Złoto")]
    assert described[0].ROIDescription == "Zoë's margin"
    assert described[0].ROIGenerationAlgorithm == "MANUAL"
    assert observed[0].ROIInterpreter == "Müller^Jörg"
    assert (observed[1].ReferencedROINumber, observed[1].RTROIInterpretedType) == (2, "MARKER")
    assert written.ROIContourSequence[1].ROIDisplayColor == [1, 2, 3]
    referred = [
        e.value for r in written.ROIContourSequence for e in r.iterall() if e.tag == 0x81155
    ]
    assert referred == [scan.dicom.images[n].instance_uid for n in (2, 3, 2)]
    assert dciodvfy_errors(out) == []
    for before, after in zip(layers, layers_in(out, scan), strict=True):
        assert np.array_equal(before.patch.mask, after.patch.mask)


@pytest.mark.parametrize("name", ["seg.dcm", "labels.nii.gz"])
def test_other_formats_write_the_masks_even_if_empty(tmp_path, scan, source, name):
    layers, out = layers_in(source, scan), tmp_path / name
    write_contours(out, Format.of(out), scan, layers, Remarks())
    assert [bool(layer.patch.mask.any()) for layer in layers_in(out, scan)] == [1, 0, 0, 1, 0]


@pytest.mark.parametrize("change", ["mask", "frame of reference"])
def test_an_original_that_no_longer_holds_gives_way_to_the_mask(tmp_path, scan, source, change):
    roi, patch = layers_in(source, scan)[0]
    mask = np.zeros(GRID.shape, bool)
    mask[patch.box] = patch.mask
    if change == "mask":
        mask[2, 11, 18] = False
    else:
        scan = dicom_scan(tmp_path / "later", GRID, FrameOfReferenceUID="1.2.99")
    out = tmp_path / "out.dcm"
    write_contours(out, Format.RTSTRUCT, scan, [RoiLayer(roi, Patch.of(mask))], Remarks())
    assert np.array_equal(layers_in(out, scan)[0].patch.mask, mask[patch.box])
    assert shapes(pydicom.dcmread(out))[0] != shapes(pydicom.dcmread(source))[0]


def test_a_point_alone_can_be_taken(scan, source):
    contours = open_contours(source)
    assert not contours.patches(scan, contours.regions[1:2])[0].mask.any()


@pytest.mark.real_data
@needs("dciodvfy")
@pytest.mark.parametrize("folder", ["sts001_mr_t2_mim", "rs_raystation_phantom"])
def test_planning_systems_sets_pass_through(tmp_path, folder):
    study = open_study(DICOM / folder)
    scan = next(volume for volume in study.volumes if volume.grid).load()
    source = study.contour_files[0].path
    out = tmp_path / "out.dcm"
    write_contours(out, Format.RTSTRUCT, scan, layers_in(source, scan), Remarks())
    assert shapes(pydicom.dcmread(out)) == shapes(pydicom.dcmread(source))
    assert dciodvfy_errors(out) == []
