"""The parts of the window that a feature can add itself to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from PySide6.QtGui import QImage
from PySide6.QtWidgets import QMainWindow

from uqviewer.review.record import ReviewRecord
from uqviewer_app.window.actions import Actions
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.panels.side_panel import SidePanel
from uqviewer_app.window.scan_opener import ScanOpener
from uqviewer_app.window.session import Session
from uqviewer_app.window.views.viewer import Viewer


@dataclass(frozen=True)
class RecordSection:
    """A part of the PDF record. All of it is plain text, which the record escapes."""

    heading: str
    #: Lines of a name and its value.
    facts: Mapping[str, str] = field(default_factory=dict)
    #: The first row holds the headings.
    table: Sequence[Sequence[str]] = ()
    #: As wide as the page.
    picture: QImage | None = None
    warnings: Sequence[str] = ()
    note: str = ""


#: It returns None if it has nothing to say of this review.
SectionMaker = Callable[[ReviewRecord], RecordSection | None]


@dataclass(frozen=True)
class Workspace:
    #: The parent for dialogs.
    window: QMainWindow
    session: Session
    files: ScanOpener
    #: `add`, `add_menu` and `refresh`.
    commands: Actions
    #: `add_layer`.
    viewer: Viewer
    #: `add_tab` and `add_section`.
    panel: SidePanel
    record_sections: list[SectionMaker]
    navigator: FindingNavigator
