"""The rail of tools beside the image, and the bar of display choices above it."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QFrame, QMenu, QToolButton

from uqviewer_app.window.actions import Actions
from uqviewer_app.window.menus import SHAPE_EDITS, TOOLS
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
    Tool.LASSO: "Draw round what to add",
    Tool.CUT: "Draw round what to remove",
    Tool.RULER: "Drag to measure",
    Tool.EDGE: "Turn the wheel",
}
MORE_MAPS = (Overlay.ALEATORIC, Overlay.TOTAL, Overlay.LEAST_CONFIDENCE, Overlay.ERROR)


class ToolRail(QFrame):
    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("rail")
        tools, history = (
            [action_button(each, "rail", Style.ToolButtonTextUnderIcon) for each in group]
            for group in (actions.named(*(t[3] for t in TOOLS)), actions.named("Undo", "Redo"))
        )
        shape = _menu_button("Shape", "rail", actions, *(edit[2] for edit in SHAPE_EDITS))
        shape.setIcon(icon("shape"))
        shape.setToolButtonStyle(Style.ToolButtonTextUnderIcon)
        shape.setToolTip("Clear, copy, interpolate, smooth")
        for each in (*tools, shape, *history):
            each.setIconSize(QSize(22, 22))
            each.setFixedWidth(52)
        parts = *tools[:-1], shape, tools[-1], None, *history
        self.setLayout(column(*parts, spacing=2, margins=(4, 6, 4, 6)))


class DisplayBar(QFrame):
    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("bar")
        self._session = session
        self._hint, self._size = Line("muted"), plain_label()
        self._size.setFixedWidth(48)
        self.tool_size = Slider(1, self._resize)
        self.tool_size.setFixedWidth(110)
        shown = actions.named("Contours", "Confidence", "Entropy", "MI", "Flags")
        maps = [action_button(each, "segment", Style.ToolButtonTextOnly) for each in shown]
        self._more = _menu_button(
            "More", "segment", actions, "Aleatoric", "Total", "Softmax", "Error map"
        )
        every = action_button(actions["All structures"], "chip", Style.ToolButtonTextOnly)
        switches = [
            action_button(each, "icon", Style.ToolButtonIconOnly)
            for each in actions.named("Frame", "Views", "Hide")
        ]
        self.setLayout(
            row(
                self.tool_size,
                self._size,
                self._hint,
                row(*maps, self._more, spacing=1),
                every,
                row(*switches, spacing=2),
                margins=(10, 4, 6, 4),
            )
        )
        session.display_changed.connect(self._refresh)

    def _resize(self, mm: float) -> None:
        if size := self._session.view.tool_size:
            self._session.show(**{size[0]: int(mm)})

    def _refresh(self) -> None:
        view = self._session.view
        self._hint.setText(HINTS.get(view.tool, ""))
        restyle(self._more, "on", view.overlay in MORE_MAPS)
        for widget in (self.tool_size, self._size):
            widget.setVisible(bool(view.tool_size))
        if view.tool_size:
            name, limits = view.tool_size
            self.tool_size.display(getattr(view, name), limits)
            self._size.setText(f"{getattr(view, name)} mm")


def _menu_button(text: str, role: str, actions: Actions, *shorts: str) -> QToolButton:
    made = QToolButton()
    made.setText(text)
    made.setProperty("role", role)
    made.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    menu = QMenu(made)
    menu.addActions(actions.named(*shorts))
    made.setMenu(menu)
    return made
