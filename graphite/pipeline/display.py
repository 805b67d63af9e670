"""Text in a notebook."""

import inspect
from typing import Any


def say(text: str) -> None:
    """Show Markdown: for sentences whose numbers come from the results."""
    from IPython.display import Markdown, display  # only notebooks have IPython

    display(Markdown(text))


def show_source(*functions: Any) -> None:
    """Show the code of functions that are defined elsewhere."""
    say("```python\n" + "\n\n".join(map(inspect.getsource, functions)) + "```")
