"""How the sample reviews-v1-worked.zip was made. It runs only on the code of release 0.1.0:

    cd THAT_CHECKOUT && PYTHONPATH=.:app python make_reviews_v1.py OUT.zip

The zip holds a store of made-up reviews, and what that release showed for each of them.
"""

import io
import json
import sys
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
from scipy.special import expit
from uqviewer.review.adoption import adopt
from uqviewer.review.dossier import Dossier

from tests.support.predictions import make_prediction
from uqviewer.imaging.scan import Identity, Scan
from uqviewer.networks.folder import open_model
from uqviewer.review import tools
from uqviewer.review.store.store import Keeper, Store
from uqviewer.triage.profile import open_profile

SHAPE = (9, 48, 40)
MODEL = open_model("prostate-t2")
PROFILE = open_profile(MODEL)


def predicted(shift=0):
    """Three cylinders that touch."""
    slices, rows, columns = np.indices(SHAPE)
    found = [
        expit((radius - np.hypot(rows - row - shift, columns - 20)) / 0.6) * (abs(slices - 4) <= 2)
        for row, radius in ((23, 9), (8, 6), (38, 6))
    ]
    return make_prediction(MODEL, np.array(found) / np.sum(found, axis=0).clip(min=1), 0.01)


def voxels(*box):
    return np.arange(np.prod(SHAPE)).reshape(SHAPE)[box].ravel()


def stroke(review, tool, label, *box):
    getattr(review, tool)(voxels(*box), label)
    review.finish_edit()


def untouched(record):
    record.take_prediction(predicted(), PROFILE)


def evicting(record):
    untouched(record)
    review = record.review
    stroke(review, "paint", 3, slice(3, 5), slice(26, 36), slice(15, 25))
    stroke(review, "erase", 3, 3, slice(24, 30))
    tools.smooth(review, 1)
    tools.clear_slice(review, 2, 2)
    stroke(review, "paint", 1, 5, slice(8, 18), slice(15, 25))
    review.undo()
    review.undo()
    review.locked.add(3)
    record.worklist.accepted |= {each.key for each in record.worklist.findings[::2]}
    record.set_profile(PROFILE.with_slice_threshold("CTV", 0.321))
    record.approve([1], "Zoë O'Neil", "Seen")


def never_predicted(record):
    stroke(record.review, "paint", 1, slice(3, 6), slice(5, 30), slice(10, 30))
    stroke(record.review, "paint", 2, 4, slice(2, 12), slice(10, 30))
    stroke(record.review, "erase", 1, slice(3, 5), slice(10, 20))
    tools.clear_slice(record.review, 5, 1)


def drawn_first(record):
    never_predicted(record)
    untouched(record)
    stroke(record.review, "erase", 1, 4, slice(5, 25), slice(18, 22))


def adopted(record):
    untouched(record)
    adopt(record.review, predicted(3).labels, only=(1, 2))
    stroke(record.review, "paint", 1, 4, slice(30, 40), slice(18, 22))
    record.approve([1, 2, 3], "Made-up reviewer", "Seen")


def predicted_twice(record):
    evicting(record)
    record.review.locked.clear()
    record.take_prediction(predicted(-3), PROFILE)
    record.approve([2], "Made-up reviewer", "Seen")


def main(target):
    folder, shown, arrays = Path(tempfile.mkdtemp()), {}, {}
    works = untouched, evicting, never_predicted, drawn_first, adopted, predicted_twice
    for number, work in enumerate(works):
        name, grid = work.__name__, predicted().grid
        identity = Identity("Made Up", ("M-01", "m1")[number % 2], f"2024-02-0{number + 1} 09:15")
        scan = Scan.from_array(np.indices(SHAPE).sum(axis=0) + number, grid, identity)
        record = Dossier(scan, MODEL.settings.structures, PROFILE)
        with closing(Keeper(Store(folder), record)) as keeper:
            work(record)
            keeper.save()
            if archive := keeper.archiving():
                archive()
        record = Dossier(scan, MODEL.settings.structures, PROFILE)
        Store(folder).load(record)
        review = record.review
        shown[name] = {
            "summary": record.summary().model_dump(mode="json"),
            "locked": sorted(review.locked),
            "accepted": sorted(record.worklist.accepted),
            "findings": {f.key: record.worklist.status(f) for f in record.worklist.findings},
            "actions": [edit.action for edit in review.history],
        }
        while review.undo():
            pass
        steps = [review.labels.copy()]
        while review.redo():
            steps.append(review.labels.copy())
        arrays |= {f"{name}.steps": np.array(steps), f"{name}.voxels": scan.voxels}
    np.savez(buffer := io.BytesIO(), affine=grid.affine, **arrays)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_LZMA) as out:
        out.write(Store(folder).database.path, "reviews.sqlite")
        out.writestr("shown.json", json.dumps(shown, indent=1))
        out.writestr("arrays.npz", buffer.getvalue())


if __name__ == "__main__":
    main(sys.argv[1])
