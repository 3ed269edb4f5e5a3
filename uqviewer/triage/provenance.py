"""Which model, profile and software made a result. Results, exports and records all carry it."""

import hashlib
import json
from typing import Self

from uqviewer.documents import Document
from uqviewer.networks.settings import ModelSettings
from uqviewer.software import software_version
from uqviewer.triage.profile import Profile

SHORT_HASH = 12


class Provenance(Document):
    model_name: str
    model_sha256: str
    profile_name: str
    profile_revision: int
    #: Of the profile's content, so any threshold that is moved changes it.
    profile_sha256: str
    software_version: str

    @classmethod
    def of(cls, model: ModelSettings, profile: Profile) -> Self:
        # Without defaults, so that a key that a later release adds leaves the hash as it was.
        content = json.dumps(profile.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
        return cls(
            model_name=model.name,
            model_sha256=model.weights_sha256,
            profile_name=profile.name,
            profile_revision=profile.revision,
            profile_sha256=hashlib.sha256(content.encode()).hexdigest(),
            software_version=software_version(),
        )

    @property
    def facts(self) -> dict[str, str]:
        """For a table in a report or a record, with the whole hashes."""
        return {
            "Model": f"{self.model_name}, SHA-256 {self.model_sha256}",
            "Profile": f"{self._profile_title}, SHA-256 {self.profile_sha256}",
            "Software": f"UQViewer {self.software_version}",
        }

    @property
    def text(self) -> str:
        """One line, for a log or a comment in an exported file."""
        return (
            f"Model {self.model_name} ({self.model_sha256[:SHORT_HASH]}), "
            f"profile {self._profile_title} ({self.profile_sha256[:SHORT_HASH]}), "
            f"UQViewer {self.software_version}"
        )

    @property
    def _profile_title(self) -> str:
        return f"{self.profile_name}, revision {self.profile_revision}"
