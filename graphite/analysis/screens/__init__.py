"""A screen's analysis: its folds, scores, ranking and page. `analyse.py` calls them in order."""
