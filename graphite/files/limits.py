"""How large a table may be. These admit 1,000 units by 60,000 genes, at full precision."""

MAX_BYTES = 2_000_000_000  # packed or unpacked
MAX_CELLS = 100_000_000
MAX_LINE = 20_000_000  # characters
MAX_SHEET_BYTES = 200_000_000  # of a workbook's XML, which is far slower to read
