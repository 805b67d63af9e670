"""What every estimator shares: scikit-learn's base, the reading of covariates, and `save`."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from graphite.core.covariates import Schema, as_matrix, learn_schema
from graphite.core.saving import save


class Estimator(BaseEstimator):
    """Fitted state lives in attributes whose names end in `_`, and those are what `save` writes.

    One that holds a record (a NamedTuple) is annotated on its class, which tells `load` its type.
    """

    allows_missing: ClassVar[bool] = False
    schema_: Schema

    def save(self, path: str | Path) -> None:
        """Write the fitted estimator to one file, which `graphite.load` reads."""
        check_is_fitted(self)
        kind = type(self)
        if not kind.__module__.startswith("graphite."):
            raise TypeError(f"Only graphite's own estimators can be saved, not {kind.__name__}.")
        fitted = {name: value for name, value in vars(self).items() if name.endswith("_")}
        save(kind.__name__, self.get_params(deep=False), fitted, path)

    @property
    def n_features_in_(self) -> int:
        return len(self.schema_.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.schema_.has_names:
            raise AttributeError("X had no column names at fit.")
        return np.array(self.schema_.columns, dtype=object)

    def _learn_covariates(self, X: Any) -> np.ndarray:
        schema = learn_schema(X)
        matrix = as_matrix(X, schema, self.allows_missing)
        self._forget()
        self.schema_ = schema
        return matrix

    def _covariates(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return as_matrix(X, self.schema_, self.allows_missing)

    def _forget(self) -> None:
        """Drop an earlier fit, so that one that fails midway cannot predict from a mixture."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
