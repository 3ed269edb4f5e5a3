"""DVHs against exact answers, Eclipse's curves and dicompyler-core, in one run.

Run `python -m tests.benchmarks.dvh` with the `benchmark` extra installed. `--search` tries each of
dicompyler-core's settings, which takes two minutes.
"""

import argparse
import logging
import time
import warnings
from functools import partial
from itertools import product

import numpy as np
import pydicom
import pydicom.dicomio

from tests.support.dose import (
    ECLIPSE,
    FIGURES,
    analytic_cases,
    distance_from_eclipse,
    published_curves,
)
from uqviewer import api

#: (samples along a dose pixel, planes added between two contours, cut to the structure)
PEER_SETTINGS = list(product((1, 2, 4), (0, 1, 2), (False, True)))
# Its default, and what `--search` found: the most figures within 3%, and the least mean error.
CHOSEN_SETTINGS = [(1, 0, False), (2, 0, False), (2, 2, False)]


def ours(contours, dose):
    structures = api.dvh(contours, dose, site=api.Site()).summary()["structures"]
    (figures,) = (each for each in structures.values() if each["volume_ml"])
    return [figures[name] for name in FIGURES]


def theirs(setting, contours, dose):
    # dicompyler-core still imports a name that pydicom 3 has dropped.
    pydicom.dicomio.read_file = pydicom.dcmread
    from dicompylercore.dvhcalc import get_dvh

    structures, grid = pydicom.dcmread(contours, force=True), pydicom.dcmread(dose)
    (number,) = (
        roi.ReferencedROINumber
        for roi in structures.ROIContourSequence
        if len(roi.get("ContourSequence", ())) > 1
    )
    samples, planes, cut = setting
    dvh = get_dvh(
        structures,
        grid,
        number,
        use_structure_extents=cut,
        interpolation_resolution=float(grid.PixelSpacing[0]) / samples if samples > 1 else None,
        interpolation_segments_between_planes=planes,
    )
    return [dvh.volume, dvh.mean, dvh.D95.value, dvh.D5.value]


def analytic(title, measure):
    cases = analytic_cases()
    measure(*cases[-1][:2])
    started = time.process_time()
    found = [measure(contours, dose) for contours, dose, _ in cases]
    seconds = time.process_time() - started
    errors = 100 * np.abs(np.divide(found, [exact for *_, exact in cases]) - 1)
    worst = ", ".join(f"{n} {error:.1f}%" for n, error in zip(FIGURES, errors.max(0), strict=True))
    print(
        f"{title}: {(errors <= 3).sum()} of {errors.size} within 3%; mean error "
        f"{errors.mean():.2f}%; worst {worst}; {seconds:.2f} s of CPU",
        flush=True,
    )
    return seconds


def eclipse():
    report = api.dvh(next(ECLIPSE.glob("RS*")), next(ECLIPSE.glob("*.nrrd")), site=api.Site())
    own = {n.replace(" ", ""): (s.dvh.doses, s.dvh.percent) for n, s in report.structures.items()}
    print("Percentage points from Eclipse's curves, as mean (largest):")
    for title in ("UQViewer", "SlicerRT", "CERR"):
        apart = distance_from_eclipse(own if title == "UQViewer" else published_curves(title))
        each = "; ".join(f"{name} {mean:.3f} ({most:.1f})" for name, (mean, most) in apart.items())
        print(f"  {title}: {np.mean([mean for mean, _ in apart.values()]):.3f} overall; {each}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--search", action="store_true")
    settings = PEER_SETTINGS if parser.parse_args().search else CHOSEN_SETTINGS
    warnings.simplefilter("ignore")
    logging.disable()
    eclipse()
    own_seconds = analytic("UQViewer", ours)
    for setting in settings:
        seconds = analytic(f"dicompyler-core at {setting}", partial(theirs, setting))
        print(f"  It takes {seconds / own_seconds:.1f} times as long.")


if __name__ == "__main__":
    main()
