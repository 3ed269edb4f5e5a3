"""How this computer's last constancy check went."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.formats.output import staged
from uqviewer.networks.settings import ModelSettings
from uqviewer.settings import data_folder, open_site
from uqviewer.software import software_sha256
from uqviewer.triage.profile import Profile
from uqviewer.triage.provenance import Provenance
from uqviewer.workflows.configuration import configure, departure_from

REMEDY = "Ask your physicist to run `uqviewer check`."


class LastCheck(Document):
    format_version: Literal[1]
    time: datetime
    passed: bool
    software_sha256: str
    provenance: Provenance


def was_ever_checked() -> bool:
    return os.path.lexists(_file())


def note_check(provenance: Provenance, passed: bool) -> None:
    last = LastCheck(
        format_version=1,
        time=datetime.now(UTC),
        passed=passed,
        software_sha256=software_sha256(),
        provenance=provenance,
    )
    with staged(data_folder(), overwrite=True) as scratch:
        last.write(scratch / _file().name)


def notices_on(model: ModelSettings, profile: Profile) -> list[str]:
    """Sentences on why these are not the commissioned and checked model and profile."""
    try:
        if not ((site := open_site()).is_commissioned or was_ever_checked()):
            return []
        # What is being tried needs no second remark, so the check is of the commissioned ones.
        checked = configure(site=site).provenance
    except UQViewerError as error:
        return [str(error)]
    return list(filter(None, [departure_from(site, model, profile), check_notice(checked)]))


def check_notice(provenance: Provenance) -> str:
    """Why the last check no longer vouches for what is in use. It is "" if none was ever run."""
    if not was_ever_checked():
        return ""
    try:
        last = LastCheck.read(_file())
    except UQViewerError:
        return f"The record of the last check cannot be read. {REMEDY}"
    day = f"{last.time.astimezone():%Y-%m-%d}"
    if not last.passed:
        return f"The last check, on {day}, did not pass. {REMEDY}"
    if last.software_sha256 != software_sha256():
        return f"The software has changed since the last check passed, on {day}. {REMEDY}"
    if last.provenance != provenance:
        return f"The model or the profile is not the one that was checked on {day}. {REMEDY}"
    return ""


def has_failed(provenance: Provenance) -> bool:
    """Whether the last check was of this model and profile, and did not pass."""
    with suppress(UQViewerError):
        last = LastCheck.read(_file())
        return last.provenance == provenance and not last.passed
    return False


def _file() -> Path:
    return data_folder() / "last-check.json"
