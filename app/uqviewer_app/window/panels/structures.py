"""The structure set: each structure's volume, approval, visibility and lock."""

from collections import Counter
from dataclasses import dataclass

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPoint, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QContextMenuEvent, QFont, QMouseEvent, QPainter
from PySide6.QtWidgets import (
    QListWidget,
    QMenu,
    QSizePolicy,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from uqviewer.imaging.structures import Structure
from uqviewer.review.finding_queue import Status
from uqviewer_app import wording
from uqviewer_app.window.actions import Actions
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.panels.bars import menu_button
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import (
    HOVERED,
    MUTED,
    SELECTED,
    TEXT,
    WARNING,
    Line,
    column,
    icon,
    plain_label,
    restyle,
    row,
)

Align = Qt.AlignmentFlag
Index = QModelIndex | QPersistentModelIndex
ROW_HEIGHT, ICON_SIZE, VOLUME_WIDTH, OPEN_WIDTH = 26, 16, 66, 52
ADDING = ("structure.add", "structure.derive", "file.correct")
MANAGING = (
    *("structure.go", "structure.edit", "structure.hide", "structure.solo", "structure.lock"),
    *("structure.withdraw", "structure.delete"),
)


@dataclass(frozen=True)
class StructureEntry:
    """What one row shows."""

    structure: Structure
    volume: str
    open_findings: int
    is_hidden: bool
    is_locked: bool
    is_approved: bool


class StructureList(QListWidget):
    """A click chooses the structure that the tools edit, or works its eye or its lock."""

    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__()
        self.session, self._actions = session, actions
        self.entries: list[StructureEntry] = []
        self.setMouseTracking(True)
        self.setUniformItemSizes(True)
        self.setItemDelegate(_Rows(self))
        self.setMinimumHeight(2 * ROW_HEIGHT)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)

    def show_entries(self, entries: list[StructureEntry]) -> None:
        names = [entry.structure.name for entry in entries]
        if names != [entry.structure.name for entry in self.entries]:
            place = self.verticalScrollBar().value()
            self.clear()
            self.addItems(names)
            self.doItemsLayout()
            self.verticalScrollBar().setValue(place)
        self.entries = entries
        self.viewport().update()

    def switches(self, line: int) -> tuple[QRect, QRect]:
        """Where a row's eye and its lock are."""
        area = self.visualItemRect(self.item(line))
        lock = QRect(area.right() - ROW_HEIGHT, area.top(), ROW_HEIGHT, ROW_HEIGHT)
        return lock.translated(2 - ROW_HEIGHT, 0), lock

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (line := self.indexAt(place := event.position().toPoint()).row()) < 0:
            return
        structure_id, (eye, lock) = self.entries[line].structure.id, self.switches(line)
        if event.button() == Qt.MouseButton.LeftButton and eye.contains(place):
            self.session.toggle_hidden(structure_id)
        elif event.button() == Qt.MouseButton.LeftButton and lock.contains(place):
            self._choose_and_run(place, "structure.lock")
        else:
            self.session.show(structure_id=structure_id)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        line = self.indexAt(place := event.position().toPoint()).row()
        if line >= 0 and place.x() >= self.switches(line)[0].left():
            self.mousePressEvent(event)
        elif line >= 0:
            self._choose_and_run(place, "structure.go")

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        on_row = self.indexAt(event.pos()).isValid()
        menu.addActions([self._actions[each] for each in (MANAGING if on_row else ADDING)])
        menu.popup(event.globalPos())

    def _choose_and_run(self, place: QPoint, command_id: str) -> None:
        self.session.show(structure_id=self.entries[self.indexAt(place).row()].structure.id)
        self._actions[command_id].trigger()


class _Rows(QStyledItemDelegate):
    def __init__(self, owner: StructureList) -> None:
        super().__init__(owner)
        self._list = owner
        self._icons = {n: icon(n) for n in ("shown", "hide", "unlocked", "locked", "approved")}

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(100, ROW_HEIGHT)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        entry, (eye, lock) = self._list.entries[index.row()], self._list.switches(index.row())
        area, structure = QRectF(option.rect), entry.structure
        is_chosen = structure.id == self._list.session.view.structure_id
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        if is_chosen or option.state & QStyle.StateFlag.State_MouseOver:
            painter.setBrush(QColor(SELECTED if is_chosen else HOVERED))
            painter.drawRoundedRect(area, 5, 5)
        lock_icon = "approved" if entry.is_approved else "locked" if entry.is_locked else "unlocked"
        for name, place in (("hide" if entry.is_hidden else "shown", eye), (lock_icon, lock)):
            inset = (ROW_HEIGHT - ICON_SIZE) // 2
            self._icons[name].paint(painter, place.adjusted(inset, inset, -inset, -inset))

        painter.setOpacity(0.45 if entry.is_hidden else 1)
        painter.setBrush(QColor(structure.colour))
        painter.drawRoundedRect(QRectF(area.left() + 8, area.center().y() - 6, 12, 12), 3, 3)
        text = QRectF(area.left() + 28, area.top(), eye.left() - area.left() - 32, area.height())
        font = QFont(option.font)
        font.setPixelSize(12)
        painter.setFont(font)
        painter.setPen(QColor(TEXT if structure.mask else MUTED))
        painter.drawText(text, Align.AlignRight | Align.AlignVCenter, entry.volume)
        text.adjust(0, 0, -VOLUME_WIDTH, 0)
        if entry.open_findings:
            painter.setPen(QColor(WARNING))
            count = f"{entry.open_findings} open"
            painter.drawText(text, Align.AlignRight | Align.AlignVCenter, count)
            text.adjust(0, 0, -OPEN_WIDTH, 0)
        font.setPixelSize(13)
        font.setWeight(QFont.Weight.DemiBold if is_chosen else QFont.Weight.Normal)
        painter.setFont(font)
        painter.setPen(QColor(TEXT))
        elide = painter.fontMetrics().elidedText
        name = elide(structure.name, Qt.TextElideMode.ElideMiddle, int(text.width()))
        painter.drawText(text, Align.AlignVCenter, name)
        painter.restore()


class StructuresPanel(QWidget):
    def __init__(self, session: Session, navigator: FindingNavigator, actions: Actions) -> None:
        super().__init__()
        self._session, self._navigator = session, navigator
        self.list = StructureList(session, actions)
        self.title = plain_label(role="caption")
        #: Of the chosen structure: where it came from, or who approved it.
        self.detail = Line("small")
        self._chosen: int | None = None
        add = menu_button("Add a structure", "icon", actions, ADDING, "add")
        more = menu_button("Change this structure", "icon", actions, MANAGING, "more")
        heading = row(self.title, None, add, more, spacing=0, margins=(8, 0, 0, 0))
        detail = row(self.detail, margins=(8, 3, 0, 0))
        self.setLayout(column(heading, self.list, detail, spacing=0))
        navigator.changed.connect(self._refresh)
        session.display_changed.connect(self._follow_choice)

    def height_within(self, most: int) -> int:
        """The height that shows as many whole rows as fit."""
        frame = self.minimumSizeHint().height() - self.list.minimumHeight()
        return frame + ROW_HEIGHT * max(min(self.list.count(), (most - frame) // ROW_HEIGHT), 2)

    def _refresh(self) -> None:
        review, queue = self._session.review, self._navigator.queue
        if not review:
            self.list.show_entries([])
            return
        still_open = Counter(each.label for each, status in queue if status is Status.OPEN)
        approved = {id for id, given in review.approvals.items() if given.is_complete}
        signed = review.approvals.keys() - approved
        entries = [
            StructureEntry(
                structure,
                wording.volume(structure, review.grid),
                still_open[structure.id],
                structure.id in review.hidden,
                structure.id in review.locked | signed,
                structure.id in approved,
            )
            for structure in review.structures.values()
        ]
        self.list.show_entries(entries)
        count = f"  ·  {len(signed)} SIGNED ONCE" if signed else f"  ·  {len(approved)} APPROVED"
        self.title.setText(f"STRUCTURES {len(entries)}{count * bool(review.approvals)}")
        self._describe()

    def _follow_choice(self) -> None:
        if self._chosen == self._session.view.structure_id:
            return
        self._chosen = self._session.view.structure_id
        for line, entry in enumerate(self.list.entries):
            if entry.structure.id == self._chosen:
                self.list.scrollToItem(self.list.item(line))
        self.list.viewport().update()
        self._describe()

    def _describe(self) -> None:
        record, structure = self._session.record, self._session.structure
        if record and structure:
            text = wording.structure_state(record, structure)
            self.detail.setText(text)
            given = record.review.approvals.get(structure.id)
            restyle(
                self.detail, "tone", ("good" if given.is_complete else "warning") if given else ""
            )
