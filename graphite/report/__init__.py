"""From per-trial scores to the paper's tables, and to verdicts on its claims."""

from graphite.report.claims import advantage, change, judge, level_gaps, show_claims, tally
from graphite.report.results import PAPER_METHODS, PUBLISHED, read_scores, with_table2
from graphite.report.tables import paper_table, write_formats

__all__ = [
    "PAPER_METHODS",
    "PUBLISHED",
    "advantage",
    "change",
    "judge",
    "level_gaps",
    "paper_table",
    "read_scores",
    "show_claims",
    "tally",
    "with_table2",
    "write_formats",
]
