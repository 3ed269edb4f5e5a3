"""Writes the public cohort with its seminal vesicles as label 4, ready for `uqviewer train`."""

import csv
import sys
from pathlib import Path

import nibabel
import numpy as np

from tests.support.data import COHORT


def write_cohort(folder):
    """Returns the case list. The images stay where they are."""
    (folder / "labels").mkdir(parents=True, exist_ok=True)
    with (COHORT / "cases.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        organs = nibabel.load(COHORT / row["label"])
        vesicles = nibabel.load(COHORT / "vesicles" / Path(row["label"]).name)
        labels = np.where(np.asarray(vesicles.dataobj), 4, organs.dataobj).astype(np.uint8)
        nibabel.Nifti1Image(labels, organs.affine).to_filename(folder / row["label"])
        row["image"] = COHORT / row["image"]
    with (folder / "cases.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return folder / "cases.csv"


if __name__ == "__main__":
    print(write_cohort(Path(sys.argv[1])))
