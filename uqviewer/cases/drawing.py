"""What a source has drawn on one scan, under the source's own names."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.names import structures_named
from uqviewer.formats.contours.regions import Contours, Region

#: Each structure's name, and the label values that make it up.
Numbering = Mapping[str, tuple[int, ...]]

# nnU-Net's name for voxels that nobody looked at.
UNLABELLED = "ignore"


@dataclass(frozen=True)
class Drawing:
    contours: Contours
    parts: Mapping[str, list[Region]]
    #: False where the names are only label values: "1", "2" and so on.
    named: bool = True


def drawing_of(contours: Contours, numbering: Numbering) -> Drawing:
    """`numbering` is what the source says of a label map's values outside the file."""
    is_map = contours.identity is None
    if numbering and is_map:
        return Drawing(contours, _numbered(contours, numbering))
    parts = defaultdict(list)
    for region in contours.regions:
        # Planning systems leave a template's structures in the set, drawn or not.
        if is_map or not region.empty:
            parts[region.name or str(region.number)].append(region)
    if not is_map:
        # Two of one name are two opinions, and must not be joined.
        parts |= {
            f"{name} #{region.number}": [region]
            for name in [name for name, regions in parts.items() if len(regions) > 1]
            for region in parts.pop(name)
        }
    return Drawing(contours, parts, any(region.name for region in contours.regions))


def _numbered(contours: Contours, numbering: Numbering) -> dict[str, list[Region]]:
    parts: dict[str, list[Region]] = {name: [] for name in numbering}
    for region in contours.regions:
        owners = [name for name, values in numbering.items() if region.number in values]
        if not (owners or region.empty):
            raise UQViewerError(
                f"Its labels have the value {region.number}, which the source does not name; "
                "name it."
            )
        claimed = structures_named(region.name, list(numbering))
        if claimed and not set(claimed) & set(owners):
            raise UQViewerError(
                f"The file calls the value {region.number} {region.name}, and the source numbers "
                "that structure differently; correct the source."
            )
        for name in owners:
            parts[name].append(region)
    if parts.pop(UNLABELLED, None):
        raise UQViewerError("Part of it is labelled 'ignore'; label it whole, or leave it out.")
    return parts
