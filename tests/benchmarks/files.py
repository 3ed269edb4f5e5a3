"""Listing and exporting, each beside what it is compared with, in one run.

Run `python -m tests.benchmarks.files` from the repository's root, on an idle computer.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK
from pydicom.uid import generate_uid

from tests.support.data import DICOM, make_grid
from tests.support.dicom import write_series
from uqviewer import api

SLICES_PER_SERIES = 100
REPEATS = 3


def best_seconds(work):
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def write_many(many, model, count):
    dataset = pydicom.dcmread(model)
    dataset.set_pixel_data(np.ones((16, 16), np.uint16), "MONOCHROME2", 16)
    dataset.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
    many.mkdir()
    for n in range(count):
        number, index = divmod(n, SLICES_PER_SERIES)
        if not index:
            dataset.SeriesNumber, dataset.SeriesInstanceUID = number + 1, generate_uid()
        dataset.SOPInstanceUID, dataset.InstanceNumber = generate_uid(), index + 1
        dataset.ImagePositionPatient = [0, 0, 3 * index]
        dataset.save_as(many / f"{n:05}.dcm")


def listing(folder, kind, model, count):
    write_many(many := folder / kind, model, count)
    scan = SimpleITK.ImageSeriesReader.GetGDCMSeriesIDs
    assert len(api.open_study(many).series) == len(scan(str(many)))
    ours, theirs = best_seconds(lambda: api.open_study(many)), best_seconds(lambda: scan(str(many)))
    print(
        f"Listing {count:,} files with {kind} headers: {ours:.2f} s; SimpleITK's series scan "
        f"{theirs:.2f} s; ratio {ours / theirs:.2f}"
    )


def exporting(folder):
    pelvis, labels = api.synthetic_pelvis()
    write_series(folder / "pelvis", pelvis.voxels, pelvis.grid)
    scan = api.open_scan(folder / "pelvis")
    reading = best_seconds(lambda: api.open_scan(folder / "pelvis"))
    print(f"Opening the synthetic pelvis {scan.grid.shape} as DICOM: {reading:.2f} s")
    for name in ("labels.nii.gz", "rtstruct.dcm", "seg.dcm"):
        seconds = best_seconds(
            lambda name=name: api.export_labels(folder / name, scan, labels, overwrite=True)
        )
        print(f"Writing and reading back {name}: {seconds:.2f} s; ratio {seconds / reading:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5000)
    count = parser.parse_args().files
    with tempfile.TemporaryDirectory() as scratch:
        grid = make_grid((1, 16, 16))
        listing(
            Path(scratch), "short", *write_series(Path(scratch), np.ones(grid.shape), grid), count
        )
        for real in sorted(DICOM.glob("prostatex_0001/dicom/*/6.0*/*"))[:1]:
            listing(Path(scratch), "Siemens", real, count)
        exporting(Path(scratch))


if __name__ == "__main__":
    main()
