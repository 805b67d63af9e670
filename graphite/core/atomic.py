"""Writing a file whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` if the block ends without an error.

    As with a plain write, a link is followed, and a file that was there keeps its permissions.
    """
    given = Path(path).expanduser()
    path = given.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        scratch = Path(folder) / given.name
        scratch.touch()
        usual_mode = scratch.stat().st_mode  # some writers would let only the owner read the file
        yield scratch
        scratch.chmod(usual_mode)
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)
