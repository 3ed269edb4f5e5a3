"""The commands for editing, looking and reviewing."""

from collections.abc import Callable
from functools import partial

from uqviewer.imaging.planes import PLANE_NAMES, Plane
from uqviewer.review import tools
from uqviewer.review.finding_queue import Status
from uqviewer.review.review import Review
from uqviewer_app.window.command import Command, Menu
from uqviewer_app.window.editor import Editor
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Overlay, Run, Tool
from uqviewer_app.window.views.viewer import Viewer

TOOLS = (
    (Tool.LOOK, "Window and level", ("W", "Esc"), "Level"),
    (Tool.PEN, "Pen: redraw the outline", ("S",), "Pen"),
    (Tool.PUSH, "Push from inside or outside", ("Shift+B",), "Push"),
    (Tool.BRUSH, "Brush", ("B",), "Brush"),
    (Tool.ERASER, "Eraser", ("E",), "Eraser"),
    (Tool.LASSO, "Lasso: add", ("L",), "Lasso"),
    (Tool.CUT, "Lasso: cut", ("X",), "Cut"),
    (Tool.EDGE, "Move the edge with the wheel", ("G",), "Edge"),
    (Tool.MOVE, "Move or turn the structure", ("Shift+M",), "Move"),
    (Tool.RULER, "Ruler", ("U",), "Ruler"),
)
OVERLAYS = (
    (Overlay.NONE, "Contours only", ("C",), "Contours"),
    (Overlay.BAND, "Calibrated band", ("O",), "Band"),
    (Overlay.ENTROPY, "Predictive entropy", ("P",), "Entropy"),
    (Overlay.MUTUAL_INFORMATION, "Mutual information", ("M",), "MI"),
    (Overlay.FLAGS, "Flagged pixels", ("F",), "Flags"),
    (Overlay.ALEATORIC, "Aleatoric variance", (), "Aleatoric"),
    (Overlay.TOTAL, "Total: entropy + aleatoric", (), "Total"),
    (Overlay.LEAST_CONFIDENCE, "1 \u2212 max softmax", (), "Softmax"),
    (Overlay.ERROR, "Error map of the comparison", ("Y",), "Error map"),
)
#: It is given the large view's plane and the chosen structure's id.
ShapeEdit = Callable[[Review, Plane, int], bool]
# The command's id, text and keys, the edit, and what to say if it changes nothing.
SHAPE_EDITS: tuple[tuple[str, str, tuple[str, ...], ShapeEdit, str], ...] = (
    (
        "shape.end_here",
        "End the structure here",
        ("End",),
        tools.end_here,
        "The structure ends here already.",
    ),
    (
        "shape.clear",
        "Clear this slice",
        ("Del", "Backspace"),
        tools.clear_slice,
        "There is no contour of this structure on this slice.",
    ),
    (
        "shape.copy_previous",
        "Copy from the slice below",
        ("Ctrl+Up",),
        lambda review, plane, chosen: tools.copy_slice(review, plane, plane.index - 1, chosen),
        "The two slices have the same contour already.",
    ),
    (
        "shape.copy_next",
        "Copy from the slice above",
        ("Ctrl+Down",),
        lambda review, plane, chosen: tools.copy_slice(review, plane, plane.index + 1, chosen),
        "The two slices have the same contour already.",
    ),
    (
        "shape.interpolate",
        "Fill empty slices by interpolation",
        ("I",),
        tools.interpolate,
        "These slices are interpolated already.",
    ),
    (
        "shape.smooth",
        "Smooth this slice",
        ("Q",),
        lambda review, plane, chosen: tools.smooth(review, chosen, plane),
        "There is nothing to smooth on this slice.",
    ),
    (
        "shape.smooth_all",
        "Smooth every slice",
        ("Shift+Q",),
        lambda review, _, chosen: tools.smooth(review, chosen),
        "There is nothing to smooth.",
    ),
    (
        "shape.keep_largest",
        "Keep the largest part",
        ("K",),
        lambda review, _, chosen: tools.keep_largest(review, chosen),
        "This structure has no separate part.",
    ),
)


def edit_menu(session: Session, editor: Editor) -> Menu:
    def is_deep() -> bool:
        return bool(getattr(session.view, session.view.depth_field, False))

    def has_size() -> object:
        return session.scan and session.view.tool_size

    return [
        Command(
            "edit.undo",
            "Undo",
            ("Ctrl+Z",),
            partial(editor.step_history, forward=False),
            "Undo",
            "undo",
            lambda: session.review and (session.review.can_undo or session.gesture),
            repeats=True,
        ),
        Command(
            "edit.redo",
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
            _choice(session, f"tool.{tool}", text, keys, {"tool": tool}, short, short.lower())
            for tool, text, keys, short in TOOLS
        ),
        Command(
            "tool.depth",
            "Pen or brush in 3D",
            ("Shift+S",),
            lambda: session.show(**{session.view.depth_field: not is_deep()}),
            "3D",
            enabled=lambda: session.scan and session.view.depth_field,
            checked=is_deep,
        ),
        *(
            Command(
                f"tool.{way}",
                f"{way.capitalize()} tool",
                (key,),
                partial(editor.resize_tool, step),
                enabled=has_size,
                repeats=True,
            )
            for way, key, step in (("smaller", "[", -1), ("larger", "]", 1))
        ),
        None,
        *(
            Command(
                command_id,
                text,
                keys,
                partial(editor.edit_shape, edit, if_idle),
                enabled=lambda: session.structure,
            )
            for command_id, text, keys, edit, if_idle in SHAPE_EDITS
        ),
    ]


def view_menu(session: Session, viewer: Viewer) -> Menu:
    def is_open() -> object:
        return session.scan

    def is_shown(overlay: Overlay) -> bool:
        return session.view.overlay is overlay

    def step(steps: int) -> None:
        session.step_plane(session.view.large_axis, steps)

    return [
        *(
            Command(command_id, text, keys, partial(step, steps), enabled=is_open, repeats=True)
            for command_id, text, keys, steps in (
                ("view.next_slice", "Next slice", ("Up", "Right"), 1),
                ("view.previous_slice", "Previous slice", ("Down", "Left"), -1),
            )
        ),
        None,
        *(
            Command(
                f"map.{overlay}",
                text,
                keys,
                partial(session.choose_overlay, overlay),
                short,
                enabled=is_open if overlay is Overlay.BAND else partial(session.can_show, overlay),
                checked=partial(is_shown, overlay),
            )
            for overlay, text, keys, short in OVERLAYS
        ),
        _switch(
            session, "all_structures", "Maps of all structures together", "T", "All structures"
        ),
        _switch(session, "overlays_hidden", "Hide contours and maps", "H", "Hide", "hide"),
        None,
        *(
            _choice(
                session,
                f"view.{name}",
                f"Enlarge the {name} view",
                (f"F{axis + 5}",),
                {"large_axis": axis},
            )
            for axis, name in enumerate(PLANE_NAMES)
        ),
        _switch(session, "side_views", "Show the two small views", "V", "Views", "views"),
        Command(
            "view.frame",
            "Zoom to the target",
            ("Z",),
            viewer.frame_structures,
            "Frame",
            "frame",
            is_open,
        ),
        Command(
            "view.reset", "Reset zoom, window and level", ("R",), viewer.reset, enabled=is_open
        ),
    ]


def review_menu(
    session: Session,
    navigator: FindingNavigator,
    finish: Callable[[], object],
    approve: Callable[[], object],
    save_pdf: Callable[[], object],
) -> Menu:
    def is_ready() -> object:
        return session.scan and session.run is not Run.RUNNING

    def has_more() -> object:
        return not navigator.is_done

    return [
        *(
            Command(command_id, text, (key,), partial(navigator.sweep, step), enabled=has_more)
            for command_id, text, key, step in (
                ("review.next", "Sweep on: the next slice to see", "Space", 1),
                ("review.previous", "Sweep back", "Shift+Space", -1),
            )
        ),
        *(
            Command(
                command_id,
                text,
                (key,),
                partial(navigator.step_by_weight, step),
                enabled=lambda: navigator.queue,
            )
            for command_id, text, key, step in (
                ("review.worst", "Worst finding first", "N", 1),
                ("review.worst_back", "Back to a worse finding", "Shift+N", -1),
            )
        ),
        Command(
            "review.next_here",
            "Next finding on this slice",
            ("Tab",),
            navigator.next_here,
            enabled=lambda: navigator.current,
        ),
        None,
        Command(
            "review.other",
            "Show another contour",
            ("A",),
            navigator.preview_next,
            enabled=lambda: navigator.current,
        ),
        Command(
            "review.accept",
            "Accept the contour on show",
            ("Return", "Enter"),
            navigator.answer,
            enabled=lambda: navigator.current,
        ),
        Command(
            "review.reopen",
            "Reopen this finding",
            ("Shift+Return",),
            navigator.reopen,
            enabled=lambda: navigator.status is Status.ACCEPTED,
        ),
        None,
        Command(
            "review.finish",
            "Finish: approve, file and send…",
            ("Ctrl+Return", "Ctrl+Enter"),
            finish,
            "Finish…  (Ctrl+Enter)",
            enabled=is_ready,
        ),
        Command(
            "review.approve", "Approve only…", ("Ctrl+Shift+Return",), approve, enabled=is_ready
        ),
        Command("review.record", "Save the PDF record…", ("Ctrl+P",), save_pdf, enabled=is_ready),
    ]


def _choice(
    session: Session,
    command_id: str,
    text: str,
    keys: tuple[str, ...],
    fields: dict[str, object],
    short: str = "",
    icon: str = "",
) -> Command:
    """Sets fields of the View."""
    return Command(
        command_id,
        text,
        keys,
        partial(session.show, **fields, overlays_hidden=False),
        short,
        icon,
        lambda: session.scan,
        lambda: all(getattr(session.view, name) == value for name, value in fields.items()),
    )


def _switch(
    session: Session, field: str, text: str, key: str, short: str, icon: str = ""
) -> Command:
    """Turns a field of the View on and off."""
    return Command(
        f"view.{field}",
        text,
        (key,),
        lambda: session.show(**{field: not getattr(session.view, field)}),
        short,
        icon,
        lambda: session.scan,
        lambda: bool(getattr(session.view, field)),
    )
