"""Where the real scans are, and small made-up ones."""

import itertools
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uqviewer.imaging.grid import Grid

REPOSITORY = Path(__file__).parents[2]
SHARED = REPOSITORY.parent / "shared" / "data"
DICOM = SHARED / "dicom"
COHORT = SHARED / "prostate-t2"

ALL_48_ORDERS = [
    np.column_stack([axes, signs])
    for axes in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def make_grid(shape=(6, 10, 8), spacing_mm=(3.0, 0.7, 0.9), tilt_degrees=(0, 0, 0)):
    directions = Rotation.from_euler("xyz", tilt_degrees, degrees=True).apply(np.eye(3)[::-1])
    affine = np.eye(4)
    affine[:3, :3] = directions.T * spacing_mm
    affine[:3, 3] = (-31.5, 12.25, 40.0)
    return Grid.from_affine(shape, affine)


def as_nibabel(voxels, grid):
    """Built from voxel positions, so that it shares no code with the writer under test."""
    ras = grid.to_patient_mm([[0, 0, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0]]) * [-1, -1, 1]
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = (ras[1:] - ras[0]).T, ras[0]
    return nibabel.Nifti1Image(np.asarray(voxels).T, affine)


def lps_of(image, mask):
    """Patient positions of a mask's voxels in a nibabel image."""
    return nibabel.affines.apply_affine(image.affine, np.argwhere(mask)) * [-1, -1, 1]
