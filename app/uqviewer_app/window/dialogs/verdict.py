"""The verdict in full: every reason, the scores and their limits."""

from PySide6.QtWidgets import QGridLayout, QWidget

from uqviewer_app import wording
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import plain_label


def show_verdict(parent: QWidget, session: Session) -> None:
    prediction, assessment = session.prediction, session.assessment
    if not (prediction and assessment):
        return
    verdict, table = assessment.verdict, QGridLayout()
    table.setHorizontalSpacing(24)
    table.setColumnStretch(0, 1)
    for column, heading in enumerate(wording.FIGURE_HEADINGS):
        table.addWidget(plain_label(heading.upper(), "heading"), 0, column)
    for row, cells in enumerate(wording.verdict_figures(prediction, assessment), start=1):
        for column, cell in enumerate(cells):
            table.addWidget(plain_label(cell, "muted" if column > 1 else ""), row, column)
    sheet = Sheet(parent, "The scan's verdict")
    sheet.setMinimumWidth(640)
    sheet.fill(
        plain_label(wording.VERDICT_TITLES[verdict.level], "title"),
        *(plain_label(f"•  {reason}", wrap=True) for reason in verdict.reasons),
        table,
        plain_label(
            f"Model {prediction.model.name}, {prediction.sampling.passes} passes. "
            f"Profile {session.profile.title}. {wording.UNFLAGGED}",
            "small",
            wrap=True,
        ),
    )
