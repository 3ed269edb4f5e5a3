"""The list of keys and mouse gestures."""

from PySide6.QtWidgets import QGridLayout, QWidget

from uqviewer_app.window.actions import Actions, key_name
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.views.mouse import MOUSE_HELP
from uqviewer_app.window.widgets import plain_label, row

COLUMNS = 3


def show_help(parent: QWidget, actions: Actions) -> None:
    groups = {"Mouse": list(MOUSE_HELP)}
    for menu_id, menu in actions.menus.items():
        keyed = [command for command in actions.in_menu(menu_id) if command.keys]
        groups[menu.title().replace("&", "")] = [
            (key_name(command.keys[0]), command.text.rstrip("…")) for command in keyed
        ]
    groups["Structure"].append(("1 to 9", "Choose by its place in the list"))
    grids = [QGridLayout() for _ in range(COLUMNS)]
    # The longest groups go first, each into the shortest column.
    for title in sorted(filter(groups.get, groups), key=lambda title: -len(groups[title])):
        grid = min(grids, key=QGridLayout.rowCount)
        grid.addWidget(plain_label(title.upper(), "heading"), grid.rowCount(), 0)
        for keys, meaning in groups[title]:
            grid.addWidget(plain_label(keys, "key"), line := grid.rowCount(), 0)
            grid.addWidget(plain_label(meaning, "figures"), line, 1)
    for grid in grids:
        grid.setHorizontalSpacing(14)
        grid.setVerticalSpacing(1)
        grid.setRowStretch(grid.rowCount(), 1)
    Sheet(parent, "Keys and mouse").fill(row(*grids, spacing=30))
