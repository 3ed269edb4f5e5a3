"""How Dice changes when the validation scans are made to look like planning scans."""

import numpy as np

from tests.support import planning
from tests.support.data import COHORT, DICOM
from uqviewer import api
from uqviewer.cases.sources import read_cases
from uqviewer.imaging.agreement import volume_dice


def changed_scans(scan, truth, thigh):
    thin = planning.at_spacing(scan, truth, (1, 1, 1))
    yield "Resampled to 1 mm", thin
    yield "Cropped to 110 mm", planning.tightly_cropped(scan, truth)
    for name, tissue in (
        ("noise", planning.air(thin[0])),
        ("thighs", planning.other_anatomy(thin[0], thigh)),
        ("blobs", planning.mottled_tissue(thin[0])),
    ):
        yield f"1 mm, off centre in {name}", planning.surrounded(*thin, tissue)


def main():
    segmenter, changes = api.Segmenter(), {}
    settings, thigh = segmenter.model.settings, api.open_scan(DICOM / "sts001_mr_t2_mim" / "dicom")

    def dice(scan, truth):
        labels = segmenter.predictor.predict(scan).labels
        return np.array([volume_dice(labels == n, truth == n) for n in (1, 2, 3)])

    for case in (case for case in read_cases(COHORT) if case.split == "validation"):
        scan, truth = case.load(settings.structures, settings.input)
        before = dice(scan, truth)
        for name, changed in changed_scans(scan, truth, thigh):
            changes.setdefault(name, []).append(dice(*changed) - before)
    for name, rows in changes.items():
        cells = (f"{np.mean(each):+.3f} ({min(each):+.3f})" for each in np.transpose(rows))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
