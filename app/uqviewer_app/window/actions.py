"""One table of commands feeds the menus, the buttons, the keys and the help."""

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from uqviewer_app.window.command import Command, Menu
from uqviewer_app.window.widgets import icon, literal

TITLES = {
    "file": "&File",
    "edit": "&Edit",
    "structure": "&Structure",
    "view": "&View",
    "review": "&Review",
    "model": "&Model",
    "help": "&Help",
}


class Actions(QObject):
    """Menus and commands are both found by their ids."""

    def __init__(self, window: QMainWindow) -> None:
        super().__init__(window)
        self._window, self._bar = window, window.menuBar()
        self.menus: dict[str, QMenu] = {
            menu_id: self._bar.addMenu(title) for menu_id, title in TITLES.items()
        }
        self._commands: dict[str, Command] = {}
        self._actions: dict[str, QAction] = {}
        self._states: dict[str, tuple[bool, bool]] = {}
        #: The last key that was released, and when.
        self._released: tuple[int, int] | None = None
        window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """X11 repeats a held key as a release and a press at one instant. Qt often misses that."""
        if not (isinstance(event, QKeyEvent) and event.timestamp()):
            return False
        stroke = event.key(), event.timestamp()
        if event.type() is QEvent.Type.KeyRelease:
            self._released = stroke
        elif event.type() is QEvent.Type.ShortcutOverride and stroke == self._released:
            key = QKeySequence(event.keyCombination())
            if not any(a.autoRepeat() and key in a.shortcuts() for a in self._actions.values()):
                event.accept()
                return True
        return False

    def __getitem__(self, command_id: str) -> QAction:
        return self._actions[command_id]

    def in_menu(self, menu_id: str) -> list[Command]:
        actions = self.menus[menu_id].actions()
        return [self._commands[each.objectName()] for each in actions if not each.isSeparator()]

    def add_menu(self, menu_id: str, title: str) -> None:
        """A new menu, to the left of Help."""
        self.menus[menu_id] = menu = QMenu(title, self._bar)
        self._bar.insertMenu(self.menus["help"].menuAction(), menu)

    def add(self, menu_id: str, commands: Menu, before: str = "") -> None:
        """At the end of the menu, or above the command whose id is `before`."""
        menu = self.menus[menu_id]
        for command in commands:
            action = self._make_action(command, menu) if command else QAction(menu)
            action.setSeparator(command is None)
            if command and not command.listed:
                self._window.addAction(action)
            elif before:
                menu.insertAction(self[before], action)
            else:
                menu.addAction(action)
        self.refresh()

    def replace(self, menu_id: str, commands: Menu) -> None:
        """For a menu whose commands have no buttons."""
        menu = self.menus[menu_id]
        for command in self.in_menu(menu_id):
            del self._commands[command.id], self._actions[command.id]
        for action in menu.actions():
            menu.removeAction(action)
            # One of them may be running.
            action.deleteLater()
        self.add(menu_id, commands)

    def refresh(self) -> None:
        """Ask each command whether it is enabled and ticked."""
        for command in self._commands.values():
            state = bool(command.enabled()), bool(command.checked and command.checked())
            # This runs at every turn of the wheel, and calls into Qt are the slow part.
            if state != self._states.get(command.id):
                self._states[command.id] = state
                self[command.id].setEnabled(state[0])
                self[command.id].setChecked(state[1])

    def _make_action(self, command: Command, menu: QMenu) -> QAction:
        if command.id in self._commands:
            raise ValueError(f"two commands have the id {command.id}")
        action = QAction(literal(command.text), menu)
        self._commands[command.id], self._actions[command.id] = command, action
        self._states.pop(command.id, None)
        action.setObjectName(command.id)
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
        action.triggered.connect(lambda: self._run(command))
        return action

    def _run(self, command: Command) -> None:
        # Qt has ticked or unticked the action, whatever the command makes of it.
        self._states.pop(command.id, None)
        command.run()
        self.refresh()


def key_name(key: str) -> str:
    return key.replace("Return", "Enter")
