"""The estimators' errors and warnings, put in the terms of `analyse_trial`."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# The estimators name their own arguments. Whole phrases, so that users' names stay as typed.
IN_PLAN_TERMS = {
    r"X's column": "The covariate",
    r"\bX has\b": "covariates has",
    r"out of X\b": "out of covariates",
    r"rows of X times n_estimators": "patients times trees",
    r"rows of X\b": "patients",
    r"columns of X\b": "covariates",
    r"sample_weight": "weight",
    r"name them as clusters": "name their column as cluster",
    r"pass each row's unit as clusters": "name the column of ids as cluster",
    r"leave propensity out": "set propensity to None",
    r"Convert it with pandas.to_numeric": (
        "Name any mark for no value in read_options, as in {'missing': ['.']}. Or convert it with "
        "pandas.to_numeric"
    ),
    r"move it to the index": "take it out of covariates",
    r", or remove those rows from every argument": "",
    r", whatever a forest.s .* allow": "",
    r"^event shows no events\. .*": "No patient had the event. Check event and event_value.",
    r"Ask a forest for .*": "Set population to 'overlap'.",
    r"\b(\d+|these|few|many|every|each|kinds of|control|the) unit(?=s?\b)": r"\1 patient",
    r", or any but the commonest outcome": " or an uncommon outcome",
}
ABOUT_UNUSED_EFFECTS = "of the trees could not split"


def reworded(message: Any) -> str:
    text = str(message)
    for theirs, ours in IN_PLAN_TERMS.items():
        text = re.sub(theirs, ours, text)
    return re.sub(r"\b\d{4,}(?= (of|patients)\b)", lambda count: f"{int(count[0]):,}", text)


def cause_of(error: ValueError) -> str:
    """An error's first sentence, for a step that the analysis can do without."""
    return reworded(error).split(". ")[0].rstrip(".") + "."


@contextmanager
def in_plan_terms() -> Iterator[list[str]]:
    """Reword the block's errors. Its cautions fill the list at the end, in place of warnings."""
    cautions: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            yield cautions
        except ValueError as error:
            error.args = (reworded(error),)
            raise
    for found in caught:
        if found.category is not UserWarning:
            warnings.warn_explicit(found.message, found.category, found.filename, found.lineno)
        elif ABOUT_UNUSED_EFFECTS not in (text := reworded(found.message)) and text not in cautions:
            cautions.append(text)
