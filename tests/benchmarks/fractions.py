"""The figures of docs/fractions.md.

Run `python -m tests.benchmarks.fractions PART` from the repository's root. Only `speed` needs an
idle computer. The simulated fractions are easier than real ones.
"""

import csv
import subprocess
import tempfile
import time
from argparse import ArgumentParser
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK

from tests.support.data import COHORT
from tests.support.fractions import REAL_PAIRS, open_pair, with_edit_and_marker
from uqviewer import api
from uqviewer.adaptation.adaptation import adapt
from uqviewer.adaptation.prior import Prior
from uqviewer.adaptation.prior_use import Method
from uqviewer.adaptation.regions import Placed
from uqviewer.adaptation.registration import LEAST_MATCH, Refusal, unchecked_registration
from uqviewer.imaging.agreement import volume_dice
from uqviewer.imaging.reslicing import itk_image
from uqviewer.imaging.scan import Scan
from uqviewer.synthetic.later_fraction import later_fraction
from uqviewer.workflows.prior_files import model_structures_of, with_model_structures

NAMES = ("CTV", "Bladder", "Rectum")
# The settings were chosen on validation scans, with seeds below 1,000.
FIRST_SEED = 1000
# Of seven settings that were tried on validation scans, these gave the best Dice.
PLASTIMATCH = """
[GLOBAL]
fixed={folder}/today.mha
moving={folder}/prior.mha
xform_out={folder}/bspline.txt
[STAGE]
xform=align_center
[STAGE]
xform=bspline
impl=plastimatch
metric=mi
regularization_lambda=0.00001
max_its=30
res_mm=6 6 4
grid_spac=60 60 60
[STAGE]
res_mm=4 4 4
grid_spac=30 30 30
[STAGE]
res_mm=2 2 3
grid_spac=15 15 15
"""


class Pair(NamedTuple):
    name: str
    prior: Prior
    today: Scan
    truth: list


def labelled_priors(segmenter, split):
    with (COHORT / "cases.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["split"] == split]
    for row in rows:
        prior, _ = segmenter.read_prior(COHORT / row["image"], COHORT / row["label"])
        yield row["case"], prior


def simulated_pairs(segmenter, split, days):
    for number, (name, prior) in enumerate(labelled_priors(segmenter, split)):
        masks = [prior.approved_mask(id).whole(prior.grid.shape) for id in (1, 2, 3)]
        for day in range(days):
            later = later_fraction(prior.image, *masks, seed=FIRST_SEED + 100 * day + number)
            yield Pair(name, prior, later.scan, [later.moved(mask) for mask in masks])


def dices(structures, pair):
    shape = pair.today.grid.shape
    return [volume_dice(structures[id].mask.whole(shape), pair.truth[id - 1]) for id in (1, 2, 3)]


def mean_and_worst(rows):
    columns = zip(NAMES, np.transpose(rows), strict=True)
    return ", ".join(f"{name} {own.mean():.3f} (worst {own.min():.3f})" for name, own in columns)


def accuracy(segmenter, split, days):
    found, refused, findings = {method: [] for method in Method}, 0, 0
    for pair in simulated_pairs(segmenter, split, days):
        result = segmenter.segment(pair.today, prior=pair.prior)
        refused += not result.adaptation.use.used
        findings += len(result.prior_findings)
        for method, rows in found.items():
            adaptation = result.adjusted(dict.fromkeys(NAMES, method)).adaptation
            rows.append(dices(adaptation.structures, pair))
    for method, rows in found.items():
        print(f"{method}: {mean_and_worst(rows)}")
    gains = np.subtract(found[Method.DEFORMABLE], found[Method.AFRESH])[:, 0]
    print(f"{len(gains)} simulated fractions of {split} scans: {refused} refused, ", end="")
    print(f"{findings} prior findings; the CTV's least gain over the model is {gains.min():.3f}")


def strangers(segmenter, split, days):
    """Every ordered pair of different men, with no ID to tell them apart, and then true pairs."""
    site = segmenter.configuration.site
    priors = {
        name: with_model_structures(prior, segmenter.predictor, site)
        for name, prior in labelled_priors(segmenter, split)
    }

    def measured(prior, today, drawn):
        try:
            match = unchecked_registration(prior, today, drawn).match
        except Refusal:
            return 0.0, False
        return match, match >= LEAST_MATCH and adapt(prior, today, drawn).use.used

    def true_pair(pair):
        drawn = model_structures_of(segmenter.predictor.predict(pair.today), site)
        return measured(priors[pair.name], pair.today, drawn)

    other = [measured(a, b.image, b.model_structures) for a, b in permutations(priors.values(), 2)]
    own = list(map(true_pair, simulated_pairs(segmenter, split, days)))
    for title, rows in (("strangers", other), ("simulated true pairs", own)):
        matches, used = np.transpose(rows)
        print(f"{title}: {used.sum():.0f} of {len(used)} used; match ", end="")
        print(f"{matches.min():.2f} to {matches.max():.2f}, mean {matches.mean():.2f}")


def real(segmenter, pictures):
    """A 3.5 ml edit of the CTV and an added structure go to the second scan, and back."""
    site = segmenter.configuration.site
    for name in REAL_PAIRS:
        first, second = open_pair(name)
        drawn, drawn_later = (
            model_structures_of(segmenter.predictor.predict(scan), site) for scan in (first, second)
        )
        approved, edit = with_edit_and_marker(drawn, first.grid)
        there = adapt(Prior(first, first.grid, approved, drawn), second, drawn_later)
        arrived = tuple(there.structures.values())
        back = adapt(Prior(second, second.grid, arrived, drawn_later), first, drawn)
        use = there.use
        print(f"{name}: match {use.match:.2f} there and {back.use.match:.2f} back, ", end="")
        print(f"shift {np.round(use.shift_mm, 1)} mm, turn {np.round(use.rotation_degrees, 1)}°")
        for each in filter(lambda each: each.mask, approved):
            returned, shape = back.structures[each.id].mask, first.grid.shape
            centres_mm = [Placed(mask, first.grid).centre_mm for mask in (each.mask, returned)]
            dice = volume_dice(each.mask.whole(shape), returned.whole(shape))
            print(f"  {each.name} there and back: Dice {dice:.3f}, ", end="")
            print(f"centre off by {np.linalg.norm(np.subtract(*centres_mm)):.2f} mm")
        print(f"  {(back.structures[1].mask & edit).count / edit.count:.0%} of the edit returns")
        if pictures:
            draw_pair(pictures / f"{name}.png", (first, approved), (second, arrived))


def draw_pair(path, *sides):
    from matplotlib.figure import Figure

    figure = Figure((15, 10), layout="tight")
    for row, (scan, structures) in zip(figure.subplots(2, 3), sides, strict=True):
        target, marker = structures[0].mask.box, structures[-1].mask.box
        middle = [(side.start + side.stop) // 2 for side in marker]
        planes = (np.s_[middle[0]], np.s_[target[0].stop - 2], np.s_[:, :, middle[2]])
        for axes, plane in zip(row, planes, strict=True):
            style = {} if np.isscalar(plane) else {"origin": "lower"}
            aspect = scan.grid.spacing_mm[0] / scan.grid.spacing_mm[1] if style else 1
            axes.imshow(scan.voxels[plane], cmap="gray", aspect=aspect, **style)
            for each in structures:
                mask = each.mask.whole(scan.grid.shape)[plane]
                axes.contour(mask, [0.5], colors=each.colour, linewidths=0.8)
    figure.savefig(path)


def plastimatch_dices(pair, folder):
    """Its time leaves out writing the images and carrying the contours."""
    grid = pair.today.grid
    # Both images are tilted alike, so straight axes lose nothing and keep its task simple.
    for name, scan in (("prior", pair.prior.image), ("today", pair.today)):
        image = itk_image(scan.voxels, scan.grid)
        image.SetDirection(np.eye(3).ravel().tolist())
        SimpleITK.WriteImage(image, folder / f"{name}.mha")
    (folder / "commands.txt").write_text(PLASTIMATCH.format(folder=folder))
    started = time.perf_counter()
    plastimatch("register", folder / "commands.txt")
    seconds, found = time.perf_counter() - started, []
    for id, truth in enumerate(pair.truth, start=1):
        image = itk_image(pair.prior.approved_mask(id).whole(grid.shape), pair.prior.grid)
        image.SetDirection(np.eye(3).ravel().tolist())
        SimpleITK.WriteImage(image, mask := folder / "mask.mha")
        files = {"--input": mask, "--xf": folder / "bspline.txt", "--output-img": mask}
        plastimatch("warp", "--fixed", folder / "today.mha", *sum(files.items(), ()))
        found.append(
            volume_dice(SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(mask)) >= 0.5, truth)
        )
    return seconds, found


def plastimatch(*arguments):
    subprocess.run(["plastimatch", *map(str, arguments)], check=True, capture_output=True)


def speed(segmenter, split, scans):
    pairs = [p for _, p in zip(range(scans), simulated_pairs(segmenter, split, 1), strict=False)]
    segmenter.segment(pairs[0].today, prior=pairs[0].prior)
    ours, theirs, inference = [], [], []
    for pair in pairs:
        result = segmenter.segment(pair.today, prior=pair.prior)
        inference.append(result.inference_seconds)
        ours.append((result.prior_seconds, dices(result.adaptation.structures, pair)))
        with tempfile.TemporaryDirectory() as folder:
            theirs.append(plastimatch_dices(pair, Path(folder)))
    seconds = [np.mean([row[0] for row in rows]) for rows in (ours, theirs)]
    for title, each, rows in zip(("UQViewer", "plastimatch"), seconds, (ours, theirs), strict=True):
        print(f"{title}: {each:.2f} s; {mean_and_worst([row[1] for row in rows])}")
    print(f"{seconds[1] / seconds[0]:.1f} times as fast, with the model's run on the prior counted")
    print(f"The whole takes {1 + seconds[0] / np.mean(inference):.2f} inferences' time")


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["accuracy", "strangers", "real", "speed"])
    parser.add_argument("--split", help="default: validation for strangers, and otherwise test")
    parser.add_argument("--days", type=int, default=2, help="simulated fractions of each scan")
    parser.add_argument("--scans", type=int, default=5, help="how many the speed is measured on")
    parser.add_argument("--pictures", type=Path, help="a folder for pictures of the real pairs")
    parser.add_argument("--model")
    options = parser.parse_args()
    segmenter = api.Segmenter(options.model)
    split = options.split or ("validation" if options.part == "strangers" else "test")
    if options.part == "real":
        real(segmenter, options.pictures)
    elif options.part == "speed":
        speed(segmenter, split, options.scans)
    else:
        {"accuracy": accuracy, "strangers": strangers}[options.part](segmenter, split, options.days)


if __name__ == "__main__":
    main()
