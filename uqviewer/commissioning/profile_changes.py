"""One profile beside another."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from uqviewer.triage.profile import Profile

#: These say where a profile came from, and judge nothing.
LABELS = ("format_version", "name", "revision", "set_on")


class Setting(NamedTuple):
    #: As in the profile's file, such as "structures.CTV.slice_threshold".
    key: str
    old: object
    new: object


def settings_beside(old: Profile, new: Profile) -> list[Setting]:
    """Every setting of either. One that a profile lacks is None there."""
    before, after = profile_settings(old), profile_settings(new)
    return [Setting(key, before.get(key), after.get(key)) for key in after | before]


def profile_settings(profile: Profile, exclude_defaults: bool = False) -> dict[str, object]:
    content = profile.model_dump(exclude=set(LABELS), exclude_defaults=exclude_defaults)
    return dict(flat_settings(content))


def flat_settings(content: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in content.items():
        if isinstance(value, Mapping) and key != "known_features":
            yield from flat_settings(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
