"""Exporting uncertainty maps."""

from collections.abc import Callable, Sequence
from pathlib import Path

from uqviewer.errors import UQViewerError
from uqviewer.formats.nifti import write_nifti
from uqviewer.formats.output import staged
from uqviewer.formats.series import UNCERTAINTY_MAP
from uqviewer.imaging.arrays import Floats
from uqviewer.imaging.scan import Scan
from uqviewer.inference.prediction import Maps
from uqviewer.review.export import file_stem

#: Each is named as the method of Maps that gives its slices.
MAP_TITLES = {
    "entropy": "Predictive entropy, nats",
    "mutual_information": "Mutual information, nats",
    "least_confidence": "1 - max softmax",
    "aleatoric": "Aleatoric variance of the logits",
    "total": "Entropy plus aleatoric variance",
}
USUAL_MAPS, VARIANCE_MAPS = ("entropy", "mutual_information"), ("aleatoric", "total")


def maps_named(names: Sequence[str], has_variance: bool) -> list[str]:
    """The usual two, and these. "all" stands for every map that the model can give."""
    possible = [n for n in MAP_TITLES if has_variance or n not in VARIANCE_MAPS]
    for name in names:
        if name not in ("all", *possible):
            lack = "needs a model with a variance channel" if name in MAP_TITLES else "is unknown"
            raise UQViewerError(f"The map {name} {lack}; choose from {', '.join(possible)} or all.")
    return [name for name in possible if name in (*USUAL_MAPS, *names) or "all" in names]


def map_volume(maps: Maps, name: str) -> Floats:
    plane: Callable[[int], Floats] = getattr(maps, name)
    return maps.volume(plane)


def write_map(path: Path, volume: Floats, scan: Scan, name: str) -> None:
    write_nifti(path, volume, scan, MAP_TITLES[name], UNCERTAINTY_MAP)


def export_maps(folder: Path, scan: Scan, maps: Maps) -> list[str]:
    """Every map that the model gives, all or none. Returns the files' names."""
    names = {
        f"{file_stem(scan)}_{name}.nii.gz": name for name in maps_named(["all"], maps.has_variance)
    }
    with staged(folder, retire=list(names)) as scratch:
        for file_name, name in names.items():
            write_map(scratch / file_name, map_volume(maps, name), scan, name)
    return list(names)
