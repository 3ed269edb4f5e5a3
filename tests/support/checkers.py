"""Programs that other people wrote, as judges of our files."""

import subprocess

import nibabel
import numpy as np

from tests.support.data import as_nibabel


def dciodvfy_errors(path):
    done = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace")
    lines = (done.stdout + done.stderr).splitlines()
    assert {"RTStructureSet", "Segmentation", "MRImage"} & set(lines), lines
    return [line for line in lines if "Error" in line]


def plastimatch_masks(rtstruct, grid, folder, xor=True):
    """By ROI name, in the order of `grid`, whose first axis must cross the contours' planes."""
    folder.mkdir()
    fixed = as_nibabel(np.zeros(grid.shape, np.uint8), grid)
    nibabel.save(fixed, folder / "fixed.nii")
    command = ["plastimatch", "convert", "--input", rtstruct, "--fixed", folder / "fixed.nii"]
    command += ["--output-prefix", folder / "masks", "--prefix-format", "nii"]
    subprocess.run(command + ["--xor-contours"] * xor, check=True, capture_output=True)
    masks = {}
    for path in (folder / "masks").iterdir():
        image = nibabel.load(path)
        assert np.allclose(image.affine, fixed.affine, atol=1e-3)
        masks[path.stem] = np.asarray(image.dataobj).T > 0
    return masks


def highdicom_masks(path, grid):
    """By segment label. Each pixel is placed by the file's own geometry, as highdicom reads it."""
    import highdicom

    seg = highdicom.seg.segread(path)
    masks = {s.SegmentNumber: np.zeros(grid.shape, bool) for s in seg.SegmentSequence}
    pixels = seg.pixel_array.reshape(-1, seg.Rows, seg.Columns)
    for index, group in enumerate(seg.PerFrameFunctionalGroupsSequence):
        to_patient = highdicom.spatial.PixelToReferenceTransformer.for_image(seg, index + 1)
        places = grid.to_indices(to_patient(np.argwhere(pixels[index])[:, ::-1]))
        assert np.allclose(places, np.rint(places), atol=0.01)
        number = group.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        masks[number][tuple(np.rint(places).astype(int).T)] = True
    return {s.SegmentLabel: masks[s.SegmentNumber] for s in seg.SegmentSequence}
