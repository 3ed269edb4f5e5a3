"""What the arrival service reports about a series, beyond a plain Notice."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from uqviewer.exchange.ledger import Arrival
from uqviewer.exchange.service_log import Notice
from uqviewer.inference.prediction import Prediction
from uqviewer.triage.assessment import Assessment

if TYPE_CHECKING:
    from uqviewer.workflows.result import Result


@dataclass(frozen=True)
class Outcome:
    prediction: Prediction
    assessment: Assessment
    #: The result and its folder, where files were written.
    result: "Result | None" = None
    folder: Path | None = None


@dataclass(frozen=True, kw_only=True)
class SetAside(Notice):
    """The arrival was not contoured. Its state and reason say why."""

    arrival: Arrival


@dataclass(frozen=True, kw_only=True)
class Contoured(Notice):
    """The arrival has a result. Its state says whether that is being sent, or is held."""

    arrival: Arrival
    #: None if the series came again unchanged, so that its earlier result stands.
    outcome: Outcome | None
