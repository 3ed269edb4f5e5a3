"""The Structure menu. Its commands act on the chosen structure."""

from functools import partial

from PySide6.QtWidgets import QWidget

from uqviewer.review.markers import box_of
from uqviewer.review.membership import remove_structure
from uqviewer.review.review import Review
from uqviewer_app.window.command import Command, Menu
from uqviewer_app.window.dialogs.structure import StructureDialog
from uqviewer_app.window.session import Session
from uqviewer_app.window.views.viewer import Viewer
from uqviewer_app.window.widgets import confirm

NUMBER_KEYS = 9


class StructureCommands:
    def __init__(self, window: QWidget, session: Session, viewer: Viewer) -> None:
        self._window, self._session, self._viewer = window, session, viewer

    def menu(self) -> Menu:
        session = self._session

        def is_in(name: str) -> bool:
            review = session.review
            return bool(review and session.view.structure_id in getattr(review, name))

        def is_open() -> object:
            return session.scan

        def has_choice() -> object:
            return session.structure

        return [
            Command("structure.add", "Add a structure…", ("Ctrl+N",), self._add, enabled=is_open),
            Command(
                "structure.derive",
                "Derive a structure, such as a PTV…",
                ("Ctrl+D",),
                partial(self._add, derived=True),
                enabled=has_choice,
            ),
            None,
            Command(
                "structure.go", "Go to this structure", ("Home",), self._go, enabled=has_choice
            ),
            Command(
                "structure.edit",
                "Name, colour, role and recipe…",
                ("F2",),
                self._edit,
                enabled=has_choice,
            ),
            Command(
                "structure.hide",
                "Hide this structure",
                ("Shift+H",),
                lambda: session.toggle_hidden(session.view.structure_id),
                enabled=has_choice,
                checked=partial(is_in, "hidden"),
            ),
            Command(
                "structure.solo",
                "Hide or show all the others",
                ("Ctrl+Shift+H",),
                self._solo,
                enabled=has_choice,
            ),
            Command(
                "structure.lock",
                "Lock this structure",
                ("Shift+L",),
                self._toggle_lock,
                enabled=has_choice,
                checked=lambda: is_in("locked") or is_in("approvals"),
            ),
            Command(
                "structure.withdraw",
                "Withdraw its approval…",
                (),
                self._withdraw,
                enabled=partial(is_in, "approvals"),
            ),
            Command(
                "structure.delete", "Delete this structure", (), self._delete, enabled=has_choice
            ),
            None,
            Command(
                "structure.overlap",
                "Let the model's structures overlap",
                (),
                self._toggle_overlap,
                enabled=is_open,
                checked=lambda: bool(session.review and session.review.allow_overlap),
            ),
            None,
            *(
                Command(
                    f"structure.{way}",
                    f"{way.capitalize()} structure",
                    (key,),
                    step,
                    enabled=has_choice,
                    repeats=True,
                )
                for way, key, step in (
                    ("next", "PgDown", partial(self._step, 1)),
                    ("previous", "PgUp", partial(self._step, -1)),
                )
            ),
            *(
                Command(
                    f"structure.choose_{number}",
                    f"Structure {number}",
                    (str(number),),
                    partial(self._choose, number - 1),
                    enabled=has_choice,
                    listed=False,
                )
                for number in range(1, NUMBER_KEYS + 1)
            ),
        ]

    def _ids(self) -> list[int]:
        return list(self._session.review.structures) if self._session.review else []

    def _choose(self, place: int) -> None:
        if 0 <= place < len(ids := self._ids()):
            self._session.show(structure_id=ids[place], overlays_hidden=False)

    def _step(self, step: int) -> None:
        self._choose(self._ids().index(self._session.view.structure_id) + step)

    def _add(self, derived: bool = False) -> None:
        self._session.end_stroke()
        if review := self._session.review:
            StructureDialog(self._window, self._session, review, derived=derived)

    def _edit(self) -> None:
        self._session.end_stroke()
        if review := self._session.review:
            StructureDialog(self._window, self._session, review, self._session.structure)

    def _go(self) -> None:
        if (structure := self._session.structure) and (scan := self._session.scan):
            self._viewer.go_to_box(box_of(structure, scan.grid))

    def _solo(self) -> None:
        others = set(self._ids()) - {self._session.view.structure_id}
        if review := self._session.review:
            self._session.set_hidden(set() if review.hidden >= others else others)

    def _toggle_lock(self) -> None:
        review, chosen = self._session.review, self._session.view.structure_id
        if review and chosen in review.approvals:
            self._withdraw()
        else:
            self._session.edit(lambda review: review.locked.symmetric_difference_update({chosen}))

    def _withdraw(self) -> None:
        session, review, structure = self._session, self._session.review, self._session.structure
        if not (structure and review and (given := review.approvals.get(structure.id))):
            return
        # An approved PTV would still lock the CTV that it follows.
        ids = [id for id in review.made_from(structure.id) if id in review.approvals]
        text = (
            f"{given.reviewer} approved {structure.name}, which locks it. If you withdraw "
            "that approval, it can be edited, and must then be approved again."
        )
        if derived := ", ".join(review.structures[id].name for id in ids[1:]):
            text += f" So must what is derived from it: {derived}."

        def withdraw(review: Review) -> None:
            for id in ids:
                review.withdraw_approval(id)

        agreed = partial(session.edit, withdraw)
        confirm(self._window, "Withdraw the approval?", text, "Withdraw", agreed)

    def _delete(self) -> None:
        session, structure = self._session, self._session.structure
        if structure and session.edit(lambda review: remove_structure(review, structure.id)):
            session.note(f"Deleted {structure.name}. Undo brings it back.")

    def _toggle_overlap(self) -> None:
        self._session.end_stroke()
        if review := self._session.review:
            review.allow_overlap = not review.allow_overlap
