"""Whether a result may go on to a destination before anybody has reviewed it."""

from collections.abc import Callable, Sequence

from uqviewer.exchange.ledger import Arrival, Dispatch, State, Transaction
from uqviewer.exchange.outbox import record
from uqviewer.inference.prediction import Prediction
from uqviewer.network_settings import Destination
from uqviewer.triage.evidence import gather
from uqviewer.triage.findings.finding import Finding
from uqviewer.triage.verdict import Level, Verdict


def objection_to(prediction: Prediction, verdict: Verdict, against_prior: Sequence[Finding]) -> str:
    """Why a result must not be sent on unreviewed, or ""."""
    name, target = next(iter(gather(prediction).structures.items()))
    if target.edges:
        return f"{name} reaches the edge of the image, as when a series lacks slices"
    if verdict.level is Level.OUT_OF_DISTRIBUTION:
        return "the scan is out of distribution"
    names = dict(enumerate((each.name for each in prediction.model.structures), start=1))
    if any(names.get(finding.label) == name for finding in against_prior):
        return f"the patient's prior and today's scan disagree on {name}"
    return ""


def forward(
    ledger: Transaction, arrival: Arrival, destination: Destination, prepare: Callable[[], Dispatch]
) -> Arrival:
    """Queue the arrival's result, or hold it. A destination never gets two results unasked.

    `prepare` makes a dispatch of the result's files, if there is none yet.
    """
    earlier = [
        each
        for each in ledger.dispatches_for(arrival.identity)
        if each.destination.is_same_system(destination)
    ]
    same = [each for each in earlier if each.result_key == arrival.result_key]
    others = [
        each
        for each in earlier
        if each not in same and (each.may_be_stored or each.state is State.SENDING)
    ]
    objection = arrival.objection
    if others:
        # A release overrules both reasons, so both are shown.
        repeat = f"{destination.title} was already sent other contours for this series"
        objection = ", and ".join(filter(None, [objection, repeat]))
    if arrival.released_key == arrival.result_key:
        objection = ""
    if arrival.doubt or objection:
        reason = f"The result was not sent. {arrival.doubt}"
        if not arrival.doubt:
            reason = f"The result was not sent, because {objection}; review it."
        return ledger.put(arrival.changed(state=State.HELD, reason=reason))
    dispatch = same[-1] if same else prepare().changed(result_key=arrival.result_key)
    arrival = ledger.put(arrival.changed(state=State.SENDING, reason=""))
    fresh = {"stored": (), "attempts": 0, "next_attempt": 0, "destination": destination}
    record(ledger, dispatch.changed(state=State.SENDING, reason="", **fresh))
    return arrival
