"""The control charts as a section of a report. Reviews go by their ids, never by patient."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np

from uqviewer.commissioning.charts import Chart, ChartSeries
from uqviewer.commissioning.drift import (
    BASELINE_REVIEWS,
    RUN_LENGTH,
    ControlChart,
    control_charts,
)
from uqviewer.commissioning.report.table import Cell, Section, Table
from uqviewer.exchange.ledger import Arrival, State
from uqviewer.review.store.store import SHORT_KEY
from uqviewer.review.summary import ReviewSummary
from uqviewer.triage.verdict import Level


def drift_section(
    reviews: Sequence[ReviewSummary], model_sha256: str, arrivals: Sequence[Arrival] = ()
) -> Section:
    charts = control_charts(reviews, model_sha256)
    states: list[dict[str, Cell]] = [
        {"Quantity": chart.title, "Reviews": len(chart.reviews), "State": _state(chart)}
        for chart in charts
    ]
    rows: list[dict[str, Cell]] = [
        {
            "Quantity": chart.title,
            "Number": number,
            "Review": review.key[:SHORT_KEY],
            "Started": review.started.date().isoformat(),
            "Value": float(value),
            "Signal": signal,
        }
        for chart in charts
        for number, (review, value, signal) in enumerate(
            zip(chart.reviews, chart.values, chart.signals, strict=True), start=1
        )
    ]
    return Section(
        "Drift",
        f"The first {BASELINE_REVIEWS} stored reviews with these weights set each chart's centre "
        f"and its limits of three standard deviations. A value past a limit, or {RUN_LENGTH} in a "
        "row on one side of the centre, is a signal. Edits and time count once a review is "
        "approved. Falling edits and time can mean that reviewers have come to trust the model "
        "too far.",
        [
            Table("drift", "Control charts", states),
            *(_drawn(chart) for chart in charts if chart.reviews),
            Table("drift_signals", "Signals", [row for row in rows if row["Signal"]]),
            *_arrivals(arrivals),
        ],
        [Table("drift_reviews", "Every review", rows)],
    )


def _arrivals(arrivals: Sequence[Arrival]) -> Iterator[Table | Chart]:
    """Scans that the receiver contours may never be reviewed here, and they can drift too."""
    arrivals = sorted(arrivals, key=lambda each: each.first_received)
    warnings = {level.value for level in Level} - {Level.IN_DISTRIBUTION.value}
    months: dict[str, Counter[str]] = {}
    for each in arrivals:
        counts = months.setdefault(f"{date.fromtimestamp(each.first_received):%Y-%m}", Counter())
        counts.update([each.state.value, *["warned"] * (each.verdict in warnings)])
    columns = [*(state.value for state in State), "warned"]
    rows: list[dict[str, Cell]] = [
        {"Month": month, **{column.capitalize(): counts[column] for column in columns}}
        for month, counts in months.items()
    ]
    note = "Series by their present state, and how many of them drew a warning."
    yield Table("arrivals", "Series received over DICOM", rows, note)
    if warned := [each.verdict in warnings for each in arrivals if each.verdict]:
        numbers = np.arange(len(warned)) + 1
        recent = np.convolve(warned, np.ones(BASELINE_REVIEWS))[: len(warned)]
        yield Chart(
            f"Arrivals that drew a warning, among the last {BASELINE_REVIEWS}",
            "Arrival, oldest first",
            "Share",
            [ChartSeries("", numbers, recent / np.minimum(numbers, BASELINE_REVIEWS))],
        )


def _state(chart: ControlChart) -> str:
    if not chart.lines:
        return f"Too few for limits, which need {BASELINE_REVIEWS}"
    latest = chart.signals[-1]
    return f"Signals: {sum(map(bool, chart.signals))}" + (latest and f"; the latest is {latest}")


def _drawn(chart: ControlChart) -> Chart:
    numbers, marked = np.arange(len(chart.values)) + 1, np.array(chart.signals) != ""
    series = [
        ChartSeries("Reviews", numbers, chart.values),
        ChartSeries("Signals", numbers[marked], chart.values[marked], "points"),
    ]
    return Chart(chart.title, "Review, oldest first", "", series, y_guides=chart.lines)
