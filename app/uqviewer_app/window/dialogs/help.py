"""The list of keys and mouse gestures."""

from PySide6.QtWidgets import QGridLayout, QWidget

from uqviewer_app.window.actions import Actions, key_name
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.views.mouse import MOUSE_HELP
from uqviewer_app.window.widgets import plain_label, row

COLUMNS = (("Mouse", "&Review", "&Structure"), ("&Edit", "&File"), ("&View", "&Model", "&Help"))


def show_help(parent: QWidget, actions: Actions) -> None:
    groups = {
        title: [(key_name(c.keys[0]), c.text.rstrip("…")) for c in menu if c and c.keys]
        for title, menu in actions.menus.items()
    } | {"Mouse": list(MOUSE_HELP)}
    grids = []
    for titles in COLUMNS:
        grids.append(grid := QGridLayout())
        grid.setHorizontalSpacing(14)
        grid.setVerticalSpacing(2)
        for title in titles:
            grid.addWidget(plain_label(title.lstrip("&").upper(), "heading"), grid.rowCount(), 0)
            for keys, meaning in groups[title]:
                grid.addWidget(plain_label(keys, "key"), line := grid.rowCount(), 0)
                grid.addWidget(plain_label(meaning, "figures"), line, 1)
        grid.setRowStretch(grid.rowCount(), 1)
    Sheet(parent, "Keys and mouse").fill(row(*grids, spacing=36))
