"""Formulas as MathML, which a browser sets by itself, with no script or font to fetch."""

import re

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx
from sphinx.util.logging import getLogger
from sphinx.writers.html5 import HTML5Translator

UNKNOWN_COMMAND = re.compile(r"<mi[^>]*>(\\[A-Za-z]+)</mi>")
FUNCTION_BEFORE_LETTER = re.compile(r"(<mi>(?:exp|ln|log)</mi>)(?=<mi)")


def write(page: HTML5Translator, formula: nodes.Element) -> None:
    is_block = isinstance(formula, nodes.math_block)
    mathml = convert(formula.astext(), display="block" if is_block else "inline")
    mathml = FUNCTION_BEFORE_LETTER.sub(r'\1<mspace width="0.17em"></mspace>', mathml)
    for command in UNKNOWN_COMMAND.findall(mathml):
        getLogger(__name__).warning("MathML has no form for %s", command, location=formula)
    page.body.append(f'<div class="formula">{mathml}</div>' if is_block else mathml)
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (write, None), (write, None))
