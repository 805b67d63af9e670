"""A screen's three tables, read one by one and then put together by `assembly.py`."""
