"""Adds the Fraction menu, with its panels and layers, to the window."""

from dataclasses import dataclass
from functools import partial

from uqviewer.synthetic.course import fraction_number, is_demo, synthetic_fraction
from uqviewer_app.window.command import Command, Menu
from uqviewer_app.window.comparing import add_comparing
from uqviewer_app.window.fractions.course import Course, prior_section
from uqviewer_app.window.fractions.image_sources import ImageSources
from uqviewer_app.window.fractions.pinning import Pinning
from uqviewer_app.window.fractions.prior_control import PriorControl
from uqviewer_app.window.fractions.prior_panel import NUDGES_MM, PriorPanel, StartLine
from uqviewer_app.window.fractions.second_image import (
    BesideView,
    Mode,
    SecondImageBar,
    SecondImageLayer,
)
from uqviewer_app.window.panels.compare import ComparePanel
from uqviewer_app.window.widgets import confirm
from uqviewer_app.window.workspace import Workspace

# The arrows move the contours the way that they point in the transverse view.
NUDGE_KEYS = {
    "right": "Alt+Left",
    "left": "Alt+Right",
    "anterior": "Alt+Up",
    "posterior": "Alt+Down",
    "superior": "Alt+PgUp",
    "inferior": "Alt+PgDown",
}

UNAPPROVED = (
    "The next fraction starts from the contours that you approve here. Without any, it starts "
    "from the model alone."
)


@dataclass(frozen=True)
class Fractions:
    priors: PriorControl
    start_line: StartLine
    panel: PriorPanel
    compare: ComparePanel
    second: SecondImageLayer
    beside: BesideView
    pinning: Pinning
    course: Course


def add_fractions(workspace: Workspace) -> Fractions:
    session, commands = workspace.session, workspace.commands
    priors, second = PriorControl(session), SecondImageLayer(session)
    pinning, course = Pinning(workspace, priors), Course(workspace.window, session)
    workspace.viewer.add_layer(second)
    commands.add_menu("fraction", "F&raction")
    commands.add("fraction", _prior_menu(workspace, priors, pinning))
    commands.add("fraction", _image_menu(workspace, priors, second))
    commands.add("fraction", _course_menu(workspace, course))
    priors.changed.connect(commands.refresh)

    start_line, panel = StartLine(priors), PriorPanel(session, priors, commands)
    workspace.panel.add_section(start_line)
    workspace.panel.add_section(SecondImageBar(second))
    workspace.panel.add_tab(panel, "Prior")
    workspace.record_sections.extend([prior_section, course.section])
    compare, beside = add_comparing(workspace, priors), BesideView(workspace.viewer, second)
    return Fractions(priors, start_line, panel, compare, second, beside, pinning, course)


def _prior_menu(workspace: Workspace, priors: PriorControl, pinning: Pinning) -> Menu:
    def is_open() -> object:
        return workspace.session.scan

    def is_adjustable() -> bool:
        return priors.is_adjustable

    nudges = [
        Command(
            f"prior.nudge.{way}",
            f"Nudge the match 1 mm: {way}",
            (NUDGE_KEYS[way],),
            partial(priors.nudge, step_mm),
            way.capitalize(),
            enabled=is_adjustable,
        )
        for way, step_mm in NUDGES_MM.items()
    ]
    return [
        Command(
            "prior.start",
            "Start from the prior",
            (),
            priors.start_from,
            enabled=lambda: priors.adaptation and not priors.is_adjustable,
        ),
        *nudges,
        Command(
            "prior.unnudge",
            "Take the nudge back",
            (),
            partial(priors.nudge, None),
            enabled=is_adjustable,
        ),
        None,
        Command(
            "prior.pin",
            "Pin this review as the reference",
            (),
            pinning.pin_open_review,
            enabled=is_open,
        ),
        Command(
            "prior.pin_files",
            "Pin a reference from files…",
            (),
            pinning.ask_for_files,
            enabled=is_open,
        ),
        Command(
            "prior.unpin", "Unpin the reference…", (), pinning.unpin, enabled=lambda: pinning.pinned
        ),
        None,
    ]


def _image_menu(workspace: Workspace, priors: PriorControl, second: SecondImageLayer) -> Menu:
    sources, modes = ImageSources(workspace, priors, second), list(Mode)
    return [
        Command(
            "second.prior",
            "Show the prior's image",
            ("J",),
            sources.toggle_prior,
            "Show its image",
            enabled=lambda: priors.adaptation,
            checked=lambda: sources.shows_prior,
        ),
        Command(
            "second.choose",
            "Second image…",
            ("Ctrl+J",),
            sources.ask,
            enabled=lambda: workspace.session.scan,
        ),
        Command(
            "second.mode",
            "Blended, checkerboard or side by side",
            ("Shift+J",),
            lambda: second.set_mode(modes[(modes.index(second.mode) + 1) % len(modes)]),
            enabled=lambda: second.image,
        ),
        None,
    ]


def _course_menu(workspace: Workspace, course: Course) -> Menu:
    session = workspace.session

    def open_next() -> None:
        if not (record := session.record):
            return
        number = fraction_number(record.scan.identity.acquired) + 1

        def draw() -> None:
            session.note(f"Drawing fraction {number} of the synthetic patient…")
            workspace.files.open_scan(lambda: synthetic_fraction(number)[0])

        if record.review.approvals or record.prior:
            draw()
        else:
            confirm(workspace.window, "Nothing is approved yet", UNAPPROVED, "Open anyway", draw)

    return [
        Command(
            "course.show",
            "Volumes and shifts over the course…",
            ("F9",),
            course.show,
            "The course…",
            enabled=lambda: session.scan,
        ),
        Command(
            "course.demo",
            "Open the synthetic patient's next fraction",
            (),
            open_next,
            "Open the next fraction",
            enabled=lambda: is_demo(session.scan),
        ),
    ]
