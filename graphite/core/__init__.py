"""What every room shares: the estimator base, checks of inputs, covariates, saving, progress."""
