"""Starting the review of a scan."""

from uqviewer.imaging.scan import Scan
from uqviewer.networks.settings import ModelSettings
from uqviewer.review.record import ReviewRecord
from uqviewer.settings import Site
from uqviewer.synthetic.course import is_demo
from uqviewer.triage.profile import Profile

DEMO_MARGIN_MM = {"all": 5, "posterior": 3}


def new_record(scan: Scan, model: ModelSettings, profile: Profile, site: Site) -> ReviewRecord:
    """With the site's structures. The demo also shows a PTV, unless the site derives its own."""
    if is_demo(scan) and not (site.derived or site.template):
        recipe = {"from": model.structures[0].name, "margin_mm": DEMO_MARGIN_MM}
        site = site.changed(derived={"PTV": recipe})
    return ReviewRecord(scan, model.structures, profile, site)
