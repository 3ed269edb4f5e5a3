"""One table of commands feeds the menus, the toolbar, the keys and the help."""

from functools import partial

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow

from uqviewer_app.window.command import Command
from uqviewer_app.window.file_commands import file_commands
from uqviewer_app.window.files import Files
from uqviewer_app.window.help import show_help
from uqviewer_app.window.session import Session
from uqviewer_app.window.slice_view import SliceView
from uqviewer_app.window.state import Overlay, Tool
from uqviewer_app.window.widgets import icon

OVERLAY_COMMANDS = (
    (Overlay.ENTROPY, "Predictive entropy", "PE", "P"),
    (Overlay.MUTUAL_INFORMATION, "Mutual information", "MI", "M"),
    (Overlay.FLAGS, "Flagged pixels", "Flags", "F"),
    (Overlay.NONE, "Contours only", "Off", "C"),
)


class Actions:
    def __init__(
        self, window: QMainWindow, session: Session, files: Files, view: SliceView
    ) -> None:
        self.by_command: dict[Command, QAction] = {}
        self.toolbar_groups: list[list[QAction]] = []
        self.panel: list[QAction] = []
        menus = {
            "&File": file_commands(window, session, files),
            "&Edit": _edit_commands(session),
            "&View": _view_commands(session, view),
            "&Help": [Command("Keys and mouse", ("F1",), lambda: show_help(window, self._keys()))],
        }
        for title, commands in menus.items():
            actions = {command: self._action(window, command) for command in commands}
            self.by_command |= actions
            window.menuBar().addMenu(title).addActions(list(actions.values()))
            self.toolbar_groups.append([actions[c] for c in commands if c.icon])
            self.panel += [actions[c] for c in commands if c.short and not c.icon]
        for signal in (session.display_changed, session.masks_changed, session.run_changed):
            signal.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        for command, action in self.by_command.items():
            action.setEnabled(bool(command.enabled()))
            if command.checked:
                action.setChecked(command.checked())

    def _action(self, window: QMainWindow, command: Command) -> QAction:
        action = QAction(command.text.replace("&", "&&"), window)
        action.setShortcuts([QKeySequence(key) for key in command.keys])
        action.setCheckable(command.checked is not None)
        if command.short:
            action.setIconText(command.short)
            action.setToolTip(f"{command.text} ({command.keys[0]})")
        if command.icon:
            action.setIcon(icon(command.icon))
        action.triggered.connect(lambda: command.run())
        # Choosing what is already chosen changes no state, yet Qt has unticked the action.
        action.triggered.connect(self.refresh)
        return action

    def _keys(self) -> list[tuple[str, str]]:
        return [(", ".join(c.keys), c.text) for c in self.by_command if c.keys]


def _edit_commands(session: Session) -> list[Command]:
    structures = session.model.settings.structures
    return [
        _choice(session, "tool", Tool.LOOK, "Window and level", ("W", "Esc"), "Level", "level"),
        _choice(session, "tool", Tool.BRUSH, "Brush", ("B",), "Brush", "brush"),
        _choice(session, "tool", Tool.ERASER, "Eraser", ("E",), "Eraser", "eraser"),
        Command("Smaller brush", ("[",), partial(session.resize_brush, -1)),
        Command("Larger brush", ("]",), partial(session.resize_brush, 1)),
        Command(
            "Undo",
            ("Ctrl+Z",),
            partial(session.step_history, forward=False),
            "Undo",
            "undo",
            lambda: session.review and session.review.can_undo,
        ),
        Command(
            "Redo",
            ("Ctrl+Shift+Z", "Ctrl+Y"),
            partial(session.step_history, forward=True),
            "Redo",
            "redo",
            lambda: session.review and session.review.can_redo,
        ),
        *(
            _choice(session, "label", label, structure.name, (str(label),) * (label < 10))
            for label, structure in enumerate(structures, start=1)
        ),
    ]


def _view_commands(session: Session, view: SliceView) -> list[Command]:
    return [
        Command("Slice towards the head", ("Up", "Right"), partial(session.step_slice, 1)),
        Command("Slice towards the feet", ("Down", "Left"), partial(session.step_slice, -1)),
        Command(
            "Next flagged slice",
            ("N",),
            partial(session.step_flagged, 1),
            "Next flag",
            "flag",
            session.flagged_slices,
        ),
        Command(
            "Previous flagged slice",
            ("Shift+N",),
            partial(session.step_flagged, -1),
            enabled=session.flagged_slices,
        ),
        *(
            _choice(session, "overlay", overlay, text, (key,), short)
            for overlay, text, short, key in OVERLAY_COMMANDS
        ),
        _switch(session, "all_structures", "All structures together", "A"),
        _switch(session, "overlays_hidden", "Hide contours and maps", "H"),
        Command("Reset zoom, window and level", ("R",), view.reset),
    ]


def _choice(
    session: Session,
    field: str,
    value: object,
    text: str,
    keys: tuple[str, ...],
    short: str = "",
    icon: str = "",
) -> Command:
    """Sets one field of the View."""
    return Command(
        text,
        keys,
        partial(session.show, **{field: value, "overlays_hidden": False}),
        short,
        icon,
        enabled=lambda: session.scan,
        checked=lambda: getattr(session.view, field) == value,
    )


def _switch(session: Session, field: str, text: str, key: str) -> Command:
    return Command(
        text,
        (key,),
        lambda: session.show(**{field: not getattr(session.view, field)}),
        enabled=lambda: session.scan,
        checked=lambda: bool(getattr(session.view, field)),
    )
