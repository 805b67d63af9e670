"""An analyst's own files: CSV, TSV, xlsx and Parquet in, the same out."""

from graphite.files.reading import find_column, read_table
from graphite.files.writing import write_table

__all__ = ["find_column", "read_table", "write_table"]
