"""The rail of tools beside the image, and the bar of display choices above it."""

from collections.abc import Iterable

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QFrame, QMenu, QToolButton

from uqviewer_app.window.actions import Actions
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Overlay, Tool
from uqviewer_app.window.widgets import (
    Line,
    Slider,
    action_button,
    column,
    icon,
    plain_label,
    restyle,
    row,
)

Style = Qt.ToolButtonStyle
HINTS = {
    Tool.LOOK: "Drag for window and level",
    Tool.PEN: "Draw or click on the true edge",
    Tool.PUSH: "Start inside or outside",
    Tool.MOVE: "Drag to move; from afar, to turn",
    Tool.LASSO: "Draw round what to add",
    Tool.CUT: "Draw round what to remove",
    Tool.RULER: "Drag to measure",
    Tool.EDGE: "Turn the wheel",
}
MAIN_MAPS = (
    *(Overlay.NONE, Overlay.BAND, Overlay.ENTROPY, Overlay.MUTUAL_INFORMATION),
    Overlay.FLAGS,
)
MORE_MAPS = tuple(overlay for overlay in Overlay if overlay not in MAIN_MAPS)


class ToolRail(QFrame):
    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("rail")
        style = Style.ToolButtonTextUnderIcon
        tools = [action_button(actions[f"tool.{tool}"], "rail", style) for tool in Tool]
        edits = [each.id for each in actions.in_menu("edit") if each.id.startswith("shape.")]
        shape = menu_button("Shape", "rail", actions, edits, "shape")
        shape.setToolButtonStyle(Style.ToolButtonTextUnderIcon)
        shape.setToolTip("End here, clear, copy, interpolate, smooth")
        for each in (*tools, shape):
            each.setIconSize(QSize(20, 20))
            each.setFixedWidth(52)
        parts = *tools[:-1], shape, tools[-1], None
        self.setLayout(column(*parts, spacing=2, margins=(4, 6, 4, 6)))


class DisplayBar(QFrame):
    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("bar")
        self._session = session
        self._hint, self._size = Line("muted"), plain_label()
        self._size.setFixedWidth(48)
        self.tool_size = Slider(1, self._resize)
        self.tool_size.setFixedWidth(84)
        maps = [
            action_button(actions[f"map.{each}"], "segment", Style.ToolButtonTextOnly)
            for each in MAIN_MAPS
        ]
        self._more = menu_button("More", "segment", actions, (f"map.{x}" for x in MORE_MAPS))
        every = action_button(actions["view.all_structures"], "chip", Style.ToolButtonTextOnly)
        switches = [
            action_button(actions[each], "icon", Style.ToolButtonIconOnly)
            for each in ("view.frame", "view.side_views", "view.overlays_hidden")
        ]
        history = [
            action_button(actions[each], "icon", Style.ToolButtonIconOnly)
            for each in ("edit.undo", "edit.redo")
        ]
        self._depth = action_button(actions["tool.depth"], "chip", Style.ToolButtonTextOnly)
        self.setLayout(
            row(
                row(*history, spacing=2),
                self._depth,
                self.tool_size,
                self._size,
                self._hint,
                row(*maps, self._more, spacing=1),
                every,
                row(*switches, spacing=2),
                margins=(6, 4, 6, 4),
            )
        )
        session.display_changed.connect(self._refresh)

    def _resize(self, mm: float) -> None:
        if size := self._session.view.tool_size:
            self._session.show(**{size[0]: int(mm)})

    def _refresh(self) -> None:
        view = self._session.view
        hint, structure = HINTS.get(view.tool, ""), self._session.structure
        if structure and view.tool not in (Tool.LOOK, Tool.RULER):
            # The finding on show may be another structure's, so the bar says which is edited.
            hint = "  ·  ".join(filter(None, (structure.name, hint)))
        self._hint.setText(hint)
        restyle(self._more, "on", view.overlay in MORE_MAPS)
        self._depth.setVisible(bool(view.depth_field))
        for widget in (self.tool_size, self._size):
            widget.setVisible(bool(view.tool_size))
        if view.tool_size:
            self.tool_size.display(view.tool_mm, view.tool_size[1])
            self._size.setText(f"{view.tool_mm} mm")


def menu_button(
    text: str, role: str, actions: Actions, command_ids: Iterable[str], icon_name: str = ""
) -> QToolButton:
    made = QToolButton()
    made.setText(text)
    if icon_name:
        made.setIcon(icon(icon_name))
        made.setToolTip(text)
    made.setProperty("role", role)
    made.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    menu = QMenu(made)
    menu.addActions([actions[each] for each in command_ids])
    made.setMenu(menu)
    return made
