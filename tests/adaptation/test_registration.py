import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.support.fractions import open_pair, structures_of, with_edit_and_marker
from uqviewer import api
from uqviewer.adaptation.adaptation import adapt
from uqviewer.adaptation.prior import Prior
from uqviewer.adaptation.regions import Placed
from uqviewer.adaptation.registration import Refusal, register
from uqviewer.imaging.boxes import box_grid
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import EMPTY, BoxedMask
from uqviewer.imaging.reslicing import reslice
from uqviewer.imaging.scan import Identity, Scan
from uqviewer.synthetic.pelvis import synthetic_pelvis
from uqviewer.workflows.prior_files import model_structures_of

NOTHING_DRAWN = structures_of([np.zeros((1, 1, 1), bool)] * 3)


def test_a_known_move_is_found_on_a_tilted_grid_without_help_from_the_model(course):
    prior = course.prior
    move, tilt = np.eye(4), np.eye(4)
    move[:3, :3] = Rotation.from_rotvec([6, -2, 3], degrees=True).as_matrix()
    move[:3, 3] = 140, -75, 310
    tilt[:3, :3] = Rotation.from_rotvec([-9, 0, 0], degrees=True).as_matrix()
    grid = Grid.from_affine((26, 150, 170), tilt @ prior.grid.affine @ np.diag([0.9, 1.5, 1.4, 1]))
    voxels = reslice(prior.image.voxels, prior.grid, grid, outside=None)
    today = Scan(np.sqrt(voxels), Grid.from_affine(grid.shape, move @ grid.affine))

    found = register(prior, today, NOTHING_DRAWN)
    centre_mm = np.append(Placed(prior.target_mask(1), prior.grid).centre_mm, 1)
    assert found.shift_mm == pytest.approx((move @ centre_mm - centre_mm)[:3], abs=0.3)
    assert found.rotation_degrees == pytest.approx((6, -2, 3), abs=1)


def test_another_man_is_refused_although_the_ids_agree(course):
    # Synthetic men are drawn from one template, so they are more alike than real ones.
    stranger, labels = synthetic_pelvis(seed=1)
    drawn = structures_of([labels == label for label in (1, 2, 3)])
    adaptation = adapt(course.prior, stranger, drawn)
    assert stranger.identity.patient == course.prior.image.identity.patient
    assert not adaptation.use.used
    assert "do not match" in adaptation.use.text
    assert adaptation.carried == []
    assert tuple(adaptation.structures.values()) == drawn


def test_the_same_anatomy_under_another_id_is_refused(course):
    with pytest.raises(Refusal, match="another patient's ID"):
        register(course.prior, replace(course.today, identity=Identity(patient_id="7")), ())


@pytest.mark.parametrize("kind", ["flat", "noise", "upside down", "one slice", "tiny", "far"])
def test_a_scan_that_cannot_be_matched_is_refused_and_does_not_crash(course, kind):
    voxels, grid = course.today.voxels, course.today.grid
    boxes = {"one slice": np.s_[11:12, 0:256, 0:256], "tiny": np.s_[9:11, 120:123, 120:123]}
    boxes["far"] = np.s_[0:24, 0:50, 0:50]
    if kind in boxes:
        voxels, grid = voxels[boxes[kind]], box_grid(grid, boxes[kind])
    noise = np.random.default_rng(0).random(grid.shape, np.float32)
    voxels = {"flat": voxels * 0, "noise": noise, "upside down": voxels[::-1]}.get(kind, voxels)
    with pytest.raises(Refusal):
        register(course.prior, Scan(voxels.copy(), grid), NOTHING_DRAWN)


def test_a_prior_without_a_target_is_refused(course):
    organs = course.prior.structures[1:3]
    with pytest.raises(Refusal, match="no target"):
        register(replace(course.prior, structures=organs, model_structures=()), course.today, ())


def test_a_model_that_fails_today_does_not_drag_the_contours_along(course):
    shape = course.today.grid.shape
    wrong = structures_of([np.roll(each.mask.whole(shape), 35, axis=2) for each in course.drawn])
    made = adapt(course.prior, course.today, wrong).structures
    for each in course.prior.structures:
        truth = BoxedMask.of(course.truth(each.mask))
        assert (made[each.id].mask & truth).count > 0.85 * truth.count
    assert made[1].mask != EMPTY


@pytest.mark.real_data
def test_nine_minutes_later_the_patient_has_hardly_moved_and_the_edit_is_in_place():
    first, second = open_pair("prostatex_0001")
    segmenter = api.Segmenter("prostate-t2", passes=4)
    drawn, drawn_later = (
        model_structures_of(segmenter.predictor.predict(scan, segmenter.sampling), api.Site())
        for scan in (first, second)
    )
    approved, edit = with_edit_and_marker(drawn, first.grid)
    adaptation = adapt(Prior(first, first.grid, approved, drawn), second, drawn_later)
    # Gas has tipped the gland by a few degrees. Fitting the edited outline once made that 24.
    assert math.hypot(*adaptation.use.rotation_degrees) < 4
    assert math.hypot(*adaptation.use.shift_mm) < 4
    bladder, target = adaptation.structures[2].mask, adaptation.structures[1].mask
    assert (bladder & drawn_later[1].mask).count > 0.94 * drawn_later[1].mask.count
    assert (target & edit).count > 0.7 * edit.count
