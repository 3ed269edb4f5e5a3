"""Other contours laid over the review's: as dashed lines, and as a map of where they differ."""

import math

import numpy as np

from uqviewer.imaging.boxes import joined
from uqviewer.imaging.planes import Plane
from uqviewer_app.window.fractions.prior_control import PriorControl
from uqviewer_app.window.layers.layer import Colour, Drawing, Key, Layer
from uqviewer_app.window.layers.maps import BLUE, ORANGE, key_colours
from uqviewer_app.window.panels.compare import ComparePanel
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Overlay
from uqviewer_app.window.views.drawing import Outline, Tint, mask_path
from uqviewer_app.window.workspace import Workspace

GHOST_DASHES = (6.0, 4.0)
ERROR_STYLES: dict[int, tuple[str, Colour]] = {
    1: ("Only in this review", ORANGE),
    2: ("Only in the other", BLUE),
}


def add_comparing(workspace: Workspace, priors: PriorControl) -> ComparePanel:
    session, tabs = workspace.session, workspace.panel.tabs
    panel = ComparePanel(session, workspace.commands, priors)
    workspace.viewer.add_layer(ComparisonLayer(session))
    workspace.panel.add_tab(panel, "Compare")
    session.compared.connect(lambda: tabs.setCurrentWidget(panel) if session.comparison else None)
    return panel


class ComparisonLayer(Layer):
    depth = 40

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def state(self, plane: Plane) -> object:
        session, view, review = self._session, self._session.view, self._session.review
        if not (session.comparison and review):
            return None
        errors = view.overlay is Overlay.ERROR and (session.shown_label, view.opacity)
        return session.comparison, dict(review.versions), set(review.hidden), errors

    def draw(self, plane: Plane) -> Drawing:
        session, review, other = self._session, self._session.review, self._session.comparison
        if not (review and other):
            return Drawing()
        labels = [n for n in review.structures if review.has_label(n) and n not in review.hidden]
        in_plane = plane.pair(joined(other.box, *map(review.box, labels)))
        theirs, corner = plane.of(other.labels)[in_plane], [side.start for side in in_plane]
        drawn = Drawing(caption="Dashed: the contours compared with")
        for label in labels:
            path = mask_path(theirs == label, corner)
            drawn.outlines.append(Outline(path, session.colour_of(label), 1, GHOST_DASHES, False))
        if session.view.overlay is Overlay.ERROR and theirs.size:
            only_own, only_theirs = np.zeros((2, *theirs.shape), bool)
            for label in [session.shown_label] if session.shown_label else labels:
                own = plane.flat(review.within(label, plane.box(in_plane)))
                only_own |= own & (theirs != label)
                only_theirs |= ~own & (theirs == label)
            indices, opacity = np.where(only_own, 1, 2 * only_theirs), session.view.opacity
            drawn.tints.append(Tint(indices, key_colours(ERROR_STYLES), corner, math.sqrt(opacity)))
            drawn.legend = Key(list(ERROR_STYLES.values()))
        return drawn
