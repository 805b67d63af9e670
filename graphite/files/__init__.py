"""An analyst's own files: tables and screens in, and tables out."""

from graphite.files.names import find_column
from graphite.files.reading import read_table
from graphite.files.screens.assembly import read_screen
from graphite.files.writing import refuse_overwriting, write_table

__all__ = ["find_column", "read_screen", "read_table", "refuse_overwriting", "write_table"]
