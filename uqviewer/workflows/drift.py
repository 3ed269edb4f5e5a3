"""Watching a commissioned model in use."""

from uqviewer.commissioning.report.drift import drift_section
from uqviewer.commissioning.report.table import Section
from uqviewer.exchange.ledger import list_arrivals
from uqviewer.networks.settings import ModelSettings
from uqviewer.review.store.store import Store


def drift_on_this_computer(model: ModelSettings) -> Section:
    # An arrival that was never contoured names no model.
    arrivals = [each for each in list_arrivals() if each.model in ("", model.name)]
    return drift_section(Store().summaries(), model.weights_sha256, arrivals)
