"""The worklist's rows and columns."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor

from uqviewer.imaging.counting import printable
from uqviewer.triage.verdict import Level
from uqviewer.workflows.worklist import SENT_UNAPPROVED, Stage, WorkItem
from uqviewer_app import wording
from uqviewer_app.window.widgets import MUTED, TEXT, WARNING

Index = QModelIndex | QPersistentModelIndex
ROOT = QModelIndex()
# The view asks about every row that it is told of, so it is told of more only as it scrolls.
ROWS_AT_ONCE = 100
LONGEST_CELL = 200
# A usual scan is not green: no verdict means that the contours are right.
VERDICTS = {
    None: ("", MUTED),
    Level.IN_DISTRIBUTION: ("In distribution", MUTED),
    Level.CAUTION: ("Caution", WARNING),
    Level.OUT_OF_DISTRIBUTION: ("Out of distribution", "#ff6e54"),
}


def _state_colour(item: WorkItem) -> str:
    if item.state == SENT_UNAPPROVED or (item.entry and item.entry.problem):
        return WARNING
    return "#56b4e9" if item.stage in (Stage.APPROVED, Stage.SENT) else TEXT


def _nameless(item: WorkItem) -> str:
    """Only the file's name tells one NIfTI scan from another."""
    return "No name" if item.patient.id or not item.description else f"No name: {item.description}"


class Column(NamedTuple):
    title: str
    #: In pixels. The columns that have none share what is left.
    width: int | None
    text: Callable[[WorkItem], str]
    colour: Callable[[WorkItem], str] = lambda item: TEXT
    #: What it sorts by, if not by its text.
    order: Callable[[WorkItem], Any] | None = None


COLUMNS = (
    Column("Patient", None, lambda item: item.patient.name or _nameless(item)),
    Column("ID", 140, lambda item: item.patient.id),
    Column("Fraction", 84, lambda i: str(i.fraction or ""), order=lambda i: i.fraction or 0),
    Column("Scanned", 144, lambda item: item.acquired),
    Column("Verdict", 142, lambda i: VERDICTS[i.verdict][0], lambda i: VERDICTS[i.verdict][1]),
    Column("State", 260, lambda item: item.state, _state_colour),
    Column("Note", None, lambda item: item.note.text if item.note else "", lambda item: MUTED),
    Column(
        "Last changed",
        144,
        lambda item: wording.moment(item.changed),
        lambda item: MUTED,
        lambda item: item.changed,
    ),
)


class WorklistTable(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.items: list[WorkItem] = []
        self._told = 0
        self._column, self._descending = COLUMNS[-1], True

    def fill(self, items: Sequence[WorkItem]) -> None:
        column = self._column
        order = column.order or (lambda item: column.text(item).casefold())
        self.beginResetModel()
        self.items = sorted(items, key=order, reverse=self._descending)
        self._told = min(len(items), max(self._told, ROWS_AT_ONCE))
        self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._column, self._descending = COLUMNS[column], order is Qt.SortOrder.DescendingOrder
        self.fill(self.items)

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else self._told

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(COLUMNS)

    def canFetchMore(self, parent: Index) -> bool:
        return not parent.isValid() and self._told < len(self.items)

    def fetchMore(self, parent: Index) -> None:
        if (told := min(self._told + ROWS_AT_ONCE, len(self.items))) > self._told:
            self.beginInsertRows(ROOT, self._told, told - 1)
            self._told = told
            self.endInsertRows()

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        return COLUMNS[section].title if role == DISPLAY else None

    def data(self, index: Index, role: int = 0) -> str | QColor | None:
        if role == DISPLAY:
            text = COLUMNS[index.column()].text(self.items[index.row()])
            return printable(" ".join(text[:LONGEST_CELL].split()))
        if role == FOREGROUND:
            return QColor(COLUMNS[index.column()].colour(self.items[index.row()]))
        return None


# Looking these up takes longer than the rest of `data`, which runs seven times for each cell.
DISPLAY, FOREGROUND = int(Qt.ItemDataRole.DisplayRole), int(Qt.ItemDataRole.ForegroundRole)
