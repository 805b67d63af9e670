"""A trial's analysis: its table, averages, rules, decision and page. Start at `analyse.py`."""
