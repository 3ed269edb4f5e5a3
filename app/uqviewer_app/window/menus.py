"""The commands for editing, looking and reviewing."""

from collections.abc import Callable
from functools import partial

from uqviewer.review import tools
from uqviewer.review.finding_queue import Status
from uqviewer.review.review import Review
from uqviewer_app.window.actions import Menu
from uqviewer_app.window.command import Command
from uqviewer_app.window.editor import Editor
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Overlay, Run, Tool, View
from uqviewer_app.window.views.maps import CHOICE_KEYS
from uqviewer_app.window.views.viewer import Viewer

TOOLS = (
    (Tool.LOOK, "Window and level", ("W", "Esc"), "Level"),
    (Tool.BRUSH, "Brush", ("B",), "Brush"),
    (Tool.ERASER, "Eraser", ("E",), "Eraser"),
    (Tool.LASSO, "Lasso: add", ("L",), "Lasso"),
    (Tool.CUT, "Lasso: cut", ("X",), "Cut"),
    (Tool.EDGE, "Move the edge with the wheel", ("G",), "Edge"),
    (Tool.RULER, "Ruler", ("U",), "Ruler"),
)
OVERLAYS = (
    (Overlay.NONE, "Contours only", ("C",), "Contours"),
    (Overlay.CONFIDENCE, "Inner and outer confidence contours", ("O",), "Confidence"),
    (Overlay.ENTROPY, "Predictive entropy", ("P",), "Entropy"),
    (Overlay.MUTUAL_INFORMATION, "Mutual information", ("M",), "MI"),
    (Overlay.FLAGS, "Flagged pixels", ("F",), "Flags"),
    (Overlay.ALEATORIC, "Aleatoric variance", (), "Aleatoric"),
    (Overlay.TOTAL, "Total: entropy + aleatoric", (), "Total"),
    (Overlay.LEAST_CONFIDENCE, "1 \u2212 max softmax", (), "Softmax"),
    (Overlay.ERROR, "Error map of the comparison", ("Y",), "Error map"),
)
# Text, keys, button, the edit, and what to say if it changes nothing.
SHAPE_EDITS: tuple[tuple[str, tuple[str, ...], str, Callable[[Review, View], bool], str], ...] = (
    (
        "Clear this slice",
        ("Del", "Backspace"),
        "Clear",
        lambda review, view: tools.clear_slice(review, view.slice_index, view.label),
        "There is no contour of this structure on this slice.",
    ),
    (
        "Copy from the slice below",
        ("Ctrl+Up",),
        "Copy below",
        lambda r, view: tools.copy_slice(r, view.slice_index, view.slice_index - 1, view.label),
        "The two slices have the same contour already.",
    ),
    (
        "Copy from the slice above",
        ("Ctrl+Down",),
        "Copy above",
        lambda r, view: tools.copy_slice(r, view.slice_index, view.slice_index + 1, view.label),
        "The two slices have the same contour already.",
    ),
    (
        "Interpolate between edited slices",
        ("I",),
        "Interpolate",
        lambda review, view: tools.interpolate(review, view.slice_index, view.label),
        "These slices are interpolated already.",
    ),
    (
        "Smooth this slice",
        ("Q",),
        "Smooth",
        lambda review, view: tools.smooth(review, view.label, view.slice_index),
        "There is nothing to smooth on this slice.",
    ),
    (
        "Smooth every slice",
        ("Shift+Q",),
        "Smooth all",
        lambda review, view: tools.smooth(review, view.label),
        "There is nothing to smooth.",
    ),
    (
        "Keep the largest part",
        ("K",),
        "Largest",
        lambda review, view: tools.keep_largest(review, view.label),
        "This structure has no separate part.",
    ),
)


def edit_menu(session: Session, editor: Editor) -> Menu:
    def shape(edit: Callable[[Review, View], bool], if_idle: str) -> None:
        session.change(lambda record: edit(record.review, session.view), if_idle)

    def is_open() -> object:
        return session.scan

    def has_size() -> object:
        return session.scan and session.view.tool_size

    return [
        Command(
            "Undo",
            ("Ctrl+Z",),
            partial(editor.step_history, forward=False),
            "Undo",
            "undo",
            lambda: session.review and (session.review.can_undo or session.gesture),
            repeats=True,
        ),
        Command(
            "Redo",
            ("Ctrl+Shift+Z", "Ctrl+Y"),
            partial(editor.step_history, forward=True),
            "Redo",
            "redo",
            lambda: session.review and session.review.can_redo,
            repeats=True,
        ),
        None,
        *(
            _choice(session, "tool", tool, text, keys, short, short.lower())
            for tool, text, keys, short in TOOLS
        ),
        *(
            Command(text, (key,), partial(editor.resize_tool, step), enabled=has_size, repeats=True)
            for text, key, step in (("Smaller tool", "[", -1), ("Larger tool", "]", 1))
        ),
        None,
        *(
            Command(text, keys, partial(shape, edit, if_idle), short, enabled=is_open)
            for text, keys, short, edit, if_idle in SHAPE_EDITS
        ),
    ]


def structure_menu(session: Session, editor: Editor) -> Menu:
    return [
        *(
            _choice(session, "label", label, structure.name, (str(label),) * (label < 10))
            for label, structure in enumerate(session.structures, start=1)
        ),
        None,
        Command(
            "Lock this structure",
            ("Shift+L",),
            lambda: editor.toggle_lock(session.view.label),
            enabled=lambda: session.scan,
            checked=lambda: bool(session.review and session.view.label in session.review.locked),
        ),
    ]


def view_menu(session: Session, viewer: Viewer) -> Menu:
    def is_open() -> object:
        return session.scan

    return [
        *(
            Command(text, keys, partial(session.step_slice, step), enabled=is_open, repeats=True)
            for text, keys, step in (
                ("Slice towards the head", ("Up", "Right"), 1),
                ("Slice towards the feet", ("Down", "Left"), -1),
            )
        ),
        *(
            Command(text, (key,), partial(session.step_flagged, n), enabled=session.flagged_slices)
            for text, key, n in (
                ("Next flagged slice", "N", 1),
                ("Previous flagged slice", "Shift+N", -1),
            )
        ),
        None,
        *(
            _choice(
                session, "overlay", each, text, keys, short, enabled=partial(session.can_show, each)
            )
            for each, text, keys, short in OVERLAYS
        ),
        _switch(
            session, "all_structures", "Maps of all structures together", "T", "All structures"
        ),
        _switch(session, "overlays_hidden", "Hide contours and maps", "H", "Hide", "hide"),
        None,
        _switch(session, "side_views", "Sagittal and coronal views", "V", "Views", "views"),
        Command(
            "Zoom to the structures", ("Z",), viewer.frame_structures, "Frame", "frame", is_open
        ),
        Command("Reset zoom, window and level", ("R",), viewer.reset, enabled=is_open),
    ]


def review_menu(
    session: Session,
    navigator: FindingNavigator,
    approve: Callable[[], object],
    save_pdf: Callable[[], object],
) -> Menu:
    def is_settled() -> object:
        return session.scan and session.run is not Run.RUNNING

    def withdraw() -> None:
        session.change(lambda record: record.review.withdraw_approval(session.view.label))

    def offers(number: int) -> bool:
        return number < len(navigator.choices)

    return [
        Command(
            "Next finding",
            ("Space",),
            partial(navigator.step, 1),
            "Next",
            "",
            lambda: navigator.queue,
        ),
        Command(
            "Previous finding",
            ("Shift+Space",),
            partial(navigator.step, -1),
            enabled=lambda: navigator.queue,
        ),
        Command(
            "Accept the contour at this finding",
            ("Return", "Enter"),
            navigator.accept,
            "Accept",
            enabled=lambda: navigator.current,
        ),
        Command(
            "Reopen this finding",
            ("Shift+Return",),
            navigator.reopen,
            enabled=lambda: navigator.status is Status.ACCEPTED,
        ),
        *(
            Command(
                f"Take the {which} other contour",
                (key,),
                partial(navigator.take, number),
                enabled=partial(offers, number),
            )
            for number, (key, which) in enumerate(
                zip(CHOICE_KEYS, ("first", "second", "third"), strict=True)
            )
        ),
        None,
        Command("Approve…", ("Ctrl+Return",), approve, "Approve", "", is_settled),
        Command(
            "Withdraw this structure's approval",
            (),
            withdraw,
            enabled=lambda: session.review and session.view.label in session.review.approvals,
        ),
        Command("Save the PDF record…", ("Ctrl+P",), save_pdf, "Record", "", is_settled),
    ]


def _choice(
    session: Session,
    field: str,
    value: object,
    text: str,
    keys: tuple[str, ...],
    short: str = "",
    icon: str = "",
    enabled: Callable[[], object] | None = None,
) -> Command:
    """Sets one field of the View."""
    return Command(
        text,
        keys,
        partial(session.show, **{field: value, "overlays_hidden": False}),
        short,
        icon,
        enabled or (lambda: session.scan),
        lambda: getattr(session.view, field) == value,
    )


def _switch(
    session: Session, field: str, text: str, key: str, short: str, icon: str = ""
) -> Command:
    return Command(
        text,
        (key,),
        lambda: session.show(**{field: not getattr(session.view, field)}),
        short,
        icon,
        lambda: session.scan,
        lambda: bool(getattr(session.view, field)),
    )
