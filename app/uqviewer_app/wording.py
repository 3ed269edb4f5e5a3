"""Words that the window and the command line must say alike."""

from uqviewer.triage.verdict import Level

RESEARCH_USE = "For research use; not a medical device."
UNFLAGGED = "An unflagged slice can still be wrong: review every slice."
VERDICT_TITLES = {
    Level.IN_DISTRIBUTION: "In distribution",
    Level.CAUTION: "Caution: this scan is unusual for the model",
    Level.OUT_OF_DISTRIBUTION: "Out of distribution: do not rely on these contours or flags",
}
