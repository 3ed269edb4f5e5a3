"""Sections as one self-contained HTML page, with each table as a CSV file beside it."""

import base64
import io
from collections.abc import Mapping, Sequence
from datetime import date
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from uqviewer.commissioning.charts import COLOURS, Chart
from uqviewer.commissioning.decision import AcceptanceDecision
from uqviewer.commissioning.report.table import Picture, Section, Table
from uqviewer.formats.output import staged
from uqviewer.software import software_version


def write_report(
    path: Path,
    title: str,
    facts: Mapping[str, str],
    sections: Sequence[Section],
    overwrite: bool,
    others: Mapping[str, str] = {},
    decision: AcceptanceDecision | None = None,
    absent: Sequence[str] = (),
) -> Path:
    """Whole or not at all. `others` are more files to write beside it.

    With a decision, the first section becomes a page to sign. `absent` names the tables that an
    earlier report may have had, and this one has not.
    """
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["picture"] = _picture
    environment.tests["table"] = lambda item: isinstance(item, Table)
    template = files("uqviewer_resources").joinpath("commissioning-report.html")
    page = environment.from_string(template.read_text("utf-8")).render(
        title=title,
        facts={**facts, "Written": f"{date.today()}, by UQViewer {software_version()}"},
        sections=sections,
        decision=decision,
    )
    tables = [table for section in sections for table in section.tables]
    # An earlier report's table must not pass for part of this one.
    stale = [table.file_name for table in tables if not table.rows] + list(absent)
    with staged(path.parent, overwrite, retire=stale) as scratch:
        for name, text in {**others, path.name: page}.items():
            (scratch / name).write_text(text, encoding="utf-8")
        for table in tables:
            if table.rows:
                table.write_csv(scratch)
    return path


def _picture(chart: Chart | Picture) -> str:
    if isinstance(chart, Picture):
        return f"data:image/jpeg;base64,{chart.jpeg_base64}"
    with rc_context({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure((4.6, 3.2))
        axes = figure.add_axes((0.15, 0.15, 0.82, 0.75))
        axes.set(xlabel=chart.x_name, ylabel=chart.y_name)
        for series, colour in zip(chart.series, COLOURS, strict=False):
            form = "o" if series.style == "points" else ".-" if len(series.x) < 40 else "-"
            axes.plot(series.x, series.y, form, color=colour, markersize=4, label=series.name)
        for draw, guides in ((axes.axvline, chart.x_guides), (axes.axhline, chart.y_guides)):
            for guide in guides:
                draw(guide, color="#666666", linestyle="--", linewidth=0.8)
        axes.locator_params("x", nbins=6)
        if chart.log_y and any(series.y.any() for series in chart.series):
            axes.set_yscale("log", nonpositive="mask")
        if len(chart.series) > 1:
            figure.legend(loc="upper center", ncols=len(chart.series), frameon=False)
        figure.savefig(content := io.BytesIO(), format="svg")
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()
