"""GraphGP: the estimator, its model of selection, and its predictions."""
