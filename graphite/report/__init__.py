"""From per-trial scores to the paper's tables, and to verdicts on its claims."""

from graphite.report import published
from graphite.report.claims import VERDICTS, judge, show_claims, tally
from graphite.report.comparisons import advantage, change, over_published, over_published_lead
from graphite.report.power import power_table
from graphite.report.results import read_scores, with_table2
from graphite.report.tables import paper_table, show_table, write_formats

__all__ = [
    "VERDICTS",
    "advantage",
    "change",
    "judge",
    "over_published",
    "over_published_lead",
    "paper_table",
    "power_table",
    "published",
    "read_scores",
    "show_claims",
    "show_table",
    "tally",
    "with_table2",
    "write_formats",
]
