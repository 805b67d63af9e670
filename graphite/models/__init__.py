"""Models of the outcomes of many treatments. They share one `fit` and `predict`."""
