"""The commissioning report's folder."""

from pathlib import Path

from uqviewer.commissioning.decision import decide
from uqviewer.commissioning.report.comparison import (
    ACCURACY_TABLE,
    FLAGS_TABLE,
    Contender,
    comparison,
)
from uqviewer.commissioning.report.sections import SECTIONS, facts
from uqviewer.commissioning.sharing import keep_key, without_identities
from uqviewer.commissioning.summaries import EVALUATION_FILE, Evaluation
from uqviewer.networks.folder import PROFILE_FILE
from uqviewer.triage.profile import Profile

REPORT_FILE = "report.html"
#: Not PROFILE_FILE, which a report written into a model's folder would replace.
PROFILE_COPY = f"report-{PROFILE_FILE}"


def save_report(
    folder: Path,
    evaluation: Evaluation,
    profile: Profile,
    overwrite: bool,
    other: Contender | None = None,
    identified: bool = False,
) -> Path:
    """The page and its tables, with the evaluation and the profile that they came from.

    Unless `identified`, nothing in the folder names a patient or a source file.
    """
    # Matplotlib is slow to import, and the workbench shows sections without it.
    from uqviewer.commissioning.report.page import write_report

    if not identified:
        keep_key(evaluation)
        evaluation = without_identities(evaluation)
    sections = [make(evaluation, profile) for make in SECTIONS.values()]
    if other:
        sections.insert(1, comparison(Contender(evaluation, profile), other))
    return write_report(
        folder / REPORT_FILE,
        "Commissioning report",
        facts(evaluation, profile),
        sections,
        overwrite,
        others={
            EVALUATION_FILE: evaluation.model_dump_json(),
            PROFILE_COPY: profile.model_dump_json(indent=2),
        },
        decision=decide(evaluation, profile),
        absent=() if other else (f"{ACCURACY_TABLE}.csv", f"{FLAGS_TABLE}.csv"),
    )
