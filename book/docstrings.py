"""Our docstrings are plain text, for `help`. This rewrites them as reStructuredText."""

import re
from collections.abc import Iterator
from textwrap import dedent, indent

HEADING = re.compile(r"(Parameters|Args|Attributes)(?::|\n-+)\n")
ENTRY = re.compile(r"([A-Za-z_]\w*(?:, \w+)*) ?: ")
CODE = re.compile(r"(`[^`]+`)")


def as_rst(docstring: str) -> str:
    return "\n\n".join(
        block for paragraph in docstring.strip().split("\n\n") for block in _blocks(paragraph)
    )


def _blocks(paragraph: str) -> Iterator[str]:
    """A paragraph is a formula or example if indented, a list of `name: meaning`, or prose."""
    if heading := HEADING.match(paragraph):
        yield f".. rubric:: {heading[1].replace('Args', 'Parameters')}"
        paragraph = dedent(paragraph[heading.end() :])
    if paragraph.startswith(" "):
        yield ".. code-block:: text\n\n" + indent(dedent(paragraph), "    ")
    elif heading or (ENTRY.match(paragraph) and not re.match("[A-Z][a-z]", paragraph)):
        yield from map(_entry, re.split(r"\n(?=\S)", paragraph))
    else:
        yield _prose(paragraph)


def _entry(text: str) -> str:
    if not (entry := ENTRY.match(text)):
        return _prose(text)
    names = ", ".join(f"`{name}`" for name in entry[1].split(", "))
    meaning, *bullets = map(_prose, re.split(r"\n +- ", text[entry.end() :]))
    return names + "\n" + indent("\n\n- ".join([meaning, *bullets]), "    ")


def _prose(text: str) -> str:
    """One line, in which only what stands between backticks is markup."""
    parts = CODE.split(" ".join(text.split()))
    parts[::2] = [re.sub(r"([*|_\\])", r"\\\1", part) for part in parts[::2]]
    return "".join(parts)
