"""One table of commands feeds the menus, the buttons, the keys and the help."""

from collections.abc import Mapping, Sequence

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow

from uqviewer_app.window.command import Command
from uqviewer_app.window.widgets import icon, literal

#: None is a separator.
Menu = Sequence[Command | None]


class Actions:
    def __init__(self, window: QMainWindow, menus: Mapping[str, Menu]) -> None:
        self.menus = menus
        self._actions: dict[Command, QAction] = {}
        self._bar = {title: window.menuBar().addMenu(title) for title in menus}
        for title, commands in menus.items():
            self._fill(title, commands)
        self.refresh()

    def __getitem__(self, short: str) -> QAction:
        (action,) = self.named(short)
        return action

    def named(self, *shorts: str) -> list[QAction]:
        """Those that exist, by the text of their buttons."""
        return [each for s in shorts for c, each in self._actions.items() if c.short == s]

    def replace(self, title: str, commands: Menu) -> None:
        """For a menu whose commands have no buttons."""
        for command in filter(None, self.menus[title]):
            # One of them may be running.
            self._actions.pop(command).deleteLater()
        for action in self._bar[title].actions():
            self._bar[title].removeAction(action)
        self.menus = {**self.menus, title: commands}
        self._fill(title, commands)
        self.refresh()

    def refresh(self) -> None:
        for command, action in self._actions.items():
            action.setEnabled(bool(command.enabled()))
            if command.checked:
                action.setChecked(command.checked())

    def _fill(self, title: str, commands: Menu) -> None:
        menu = self._bar[title]
        for command in commands:
            if command is None:
                menu.addSeparator()
                continue
            self._actions[command] = action = QAction(literal(command.text), menu)
            menu.addAction(action)
            action.setShortcuts([QKeySequence(key) for key in command.keys])
            action.setAutoRepeat(command.repeats)
            action.setCheckable(command.checked is not None)
            if command.short:
                action.setIconText(command.short)
                keys = f"  ({key_name(command.keys[0])})" if command.keys else ""
                action.setToolTip(command.text.rstrip("…") + keys)
            if command.icon:
                action.setIcon(icon(command.icon))
                action.setIconVisibleInMenu(not command.checked)
            action.triggered.connect(lambda _=False, command=command: self._run(command))

    def _run(self, command: Command) -> None:
        command.run()
        # Choosing what is already chosen changes no state, yet Qt has unticked the action.
        self.refresh()


def key_name(key: str) -> str:
    return key.replace("Return", "Enter")
