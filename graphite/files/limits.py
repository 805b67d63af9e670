"""How large a table may be. 1,000 units by 60,000 genes, at full precision, is within all three."""

MAX_BYTES = 2_000_000_000  # packed or unpacked
MAX_CELLS = 100_000_000
MAX_SHEET_BYTES = 200_000_000  # of a workbook's XML, which is far slower to read
