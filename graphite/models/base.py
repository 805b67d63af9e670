"""The `fit` and `predict` that every model of many treatments shares."""

from hashlib import sha1
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from graphite.core.estimator import Estimator
from graphite.core.inputs import (
    bounded_numbers,
    check_rows,
    check_size,
    cluster_codes,
    listed,
    numbers,
    row_labels,
)
from graphite.core.scaling import mean_and_scale
from graphite.molecules.graphs import Graph, name_treatments, read_treatments

MAX_ROWS = 2_000_000
MAX_PREDICTIONS = 200_000_000
VALIDATION_SHARE = 0.15


class Rows(NamedTuple):
    """Observations as a model sees them: row i gave `treatment[i]` to the unit `x[unit[i]]`."""

    x: np.ndarray  # (distinct units, features), standardised
    unit: np.ndarray
    treatment: np.ndarray  # positions in the model's `treatments_`
    y: np.ndarray  # standardised
    side: np.ndarray  # 1 where y is only a lower bound, and -1 an upper

    def take(self, chosen: np.ndarray) -> Rows:
        units, unit = np.unique(self.unit[chosen], return_inverse=True)
        return Rows(self.x[units], unit, self.treatment[chosen], self.y[chosen], self.side[chosen])


class OutcomeModel(Estimator):
    """A model of y(x, t). A subclass writes `_fit` and `_predict`, on standardised values."""

    predicts_unseen: ClassVar[bool] = False
    needs_validation: ClassVar[bool] = False
    learns_from_validation: ClassVar[bool] = False
    reads_raw_outcomes: ClassVar[bool] = False  # unstandardised, and with bounds such as >10
    random_state: int | None
    treatments_: list[Graph]
    as_drawn_: bool  # whether two tautomers are two treatments, as in a model of format 1

    def fit(
        self,
        X: Any,
        treatments: Any,
        y: Any,
        *,
        units: Any = None,
        groups: Any = None,
        validation: tuple[Any, Any, Any] | None = None,
        catalogue: Any = (),
    ) -> Self:
        """Learn from one row per observation: covariates, the treatment given, and the outcome.

        A model that stops early or tunes itself does so on `validation`, a second (X, treatments,
        y). Without one it holds out 15% of the `groups`; by default, rows with equal covariates
        are one group. `catalogue` lists further treatments, which may have no rows.

        With `units`, a label of X's index for each observation, X needs only one row for each unit.
        """
        per_row = {"X": X} if units is None else {"units": units}
        check_size(
            check_rows(**per_row, treatments=treatments, y=y, groups=groups), MAX_ROWS, "rows"
        )
        try:
            rows = self._read_rows(X, units, treatments, y, validation, catalogue)
            self._fit(*self._prepare(rows, len(y), groups))
        except BaseException:
            self._forget()
            raise
        return self

    def predict(self, X: Any, candidates: Any) -> pd.DataFrame:
        """The outcome of each row of X under each candidate: a list, or a named Series or dict."""
        x, graphs, frame = self._query(X, candidates)
        return frame(self._predict(x, graphs) * self.y_scale_ + self.y_mean_)

    def effect(self, X: Any, treatment: Any, control: Any) -> pd.Series:
        """Each row's outcome under `treatment` less that under `control`."""
        outcomes = self.predict(X, {"treatment": treatment, "control": control})
        return (outcomes["treatment"] - outcomes["control"]).rename("effect")

    def _fit(self, train: Rows, validation: Rows) -> None:
        """`validation` is empty if the model needs none and the user gave none."""
        raise NotImplementedError

    def _predict(self, x: np.ndarray, graphs: list[Graph]) -> np.ndarray:
        """(units, graphs) standardised outcomes."""
        raise NotImplementedError

    def _positions(self, graphs: list[Graph]) -> np.ndarray:
        """Each graph's position in `treatments_`, or -1 if it is new."""
        known = pd.Index([graph.key for graph in self.treatments_])
        return known.get_indexer([graph.key for graph in graphs])

    def _read(self, named: pd.Series) -> tuple[list[Graph], np.ndarray]:
        """The distinct graphs among the candidates, and each one's position among them."""
        graphs, codes = read_treatments(named, "candidates", self.as_drawn_)
        known = {graph.is_molecule for graph in self.treatments_ if graph.has_structure}
        is_foreign = [g.has_structure and g.is_molecule not in known for g in graphs]
        if known and len(foreign := named.index[np.array(is_foreign)[codes]]):
            kind = "SMILES or RDKit molecules" if True in known else "labelled graphs, not SMILES"
            raise ValueError(
                f"This model was fitted on {kind}, and cannot compare the candidates "
                f"{listed(foreign)} with those. Give them in the same form."
            )
        return graphs, codes

    def _query(self, X: Any, candidates: Any) -> tuple[np.ndarray, list[Graph], Any]:
        """Standardised x, the distinct graphs, and a function that labels (x, graphs) values."""
        named = name_treatments(candidates)
        check_size(check_rows(X=X) * check_rows(candidates=named), MAX_PREDICTIONS, "predictions")
        x = (self._covariates(X) - self.x_mean_) / self.x_scale_
        graphs, codes = self._read(named)
        unseen = named.index[self._positions(graphs)[codes] < 0]
        if len(unseen) and not self.predicts_unseen:
            raise ValueError(
                f"{type(self).__name__} does not use structure, so it cannot predict for the new "
                f"treatments {listed(unseen)}. GraphGP, GraphITE, GNN, GNNMMD, SIN and "
                "BoostedTrees can."
            )
        return x, graphs, lambda values: pd.DataFrame(values[:, codes], row_labels(X), named.index)

    def _read_rows(
        self, X: Any, units: Any, treatments: Any, y: Any, validation: Any, catalogue: Any
    ) -> Rows:
        """The training and then the validation rows. Without ids, equal covariates are one unit."""
        x, outcomes = self._learn_covariates(X), self._read_outcomes(y, "y")
        row = np.arange(len(x)) if units is None else _rows_of(units, X)
        graphs, treatment = read_treatments(treatments)
        entries = [graphs[code] for code in treatment]
        if validation is not None:
            more_X, more_treatments, more_y = validation
            n = check_rows(X=more_X, treatments=more_treatments, y=more_y)
            graphs, treatment = read_treatments(more_treatments, "validation treatments")
            entries += [graphs[code] for code in treatment]
            row, x = np.append(row, len(x) + np.arange(n)), np.vstack([x, self._covariates(more_X)])
            outcomes = np.hstack([outcomes, self._read_outcomes(more_y, "validation y")])
        entries += read_treatments(name_treatments(catalogue), "catalogue")[0]
        self.treatments_, treatment = read_treatments(entries)
        self.as_drawn_ = False
        ids = [sha1(values).digest() for values in x] if units is None else range(len(x))
        unit = pd.factorize(np.array(ids, dtype=object)[row])[0]
        distinct = x[row[np.unique(unit, return_index=True)[1]]]
        return Rows(distinct, unit, treatment[: len(row)], *outcomes)

    def _read_outcomes(self, y: Any, name: str) -> np.ndarray:
        """(2, rows): the outcomes and their sides."""
        if self.reads_raw_outcomes:
            return np.array(bounded_numbers(y, name))
        return np.array([numbers(y, name), np.zeros(len(y))])

    def _prepare(self, rows: Rows, n_train: int, groups: Any) -> tuple[Rows, Rows]:
        held_out = (np.arange(len(rows.y)) >= n_train) & (not self.learns_from_validation)
        if self.needs_validation and not held_out.any():
            held_out = self._hold_out(rows.unit, groups)
        train = rows.take(~held_out)
        self._learn_scales(train)
        return self._standardised(train), self._standardised(rows.take(held_out))

    def _learn_scales(self, train: Rows) -> None:
        self.x_mean_, self.x_scale_ = mean_and_scale(train.x)
        y_scaling = (0, 1) if self.reads_raw_outcomes else mean_and_scale(train.y, if_constant=1.0)
        self.y_mean_, self.y_scale_ = map(float, y_scaling)

    def _standardised(self, rows: Rows) -> Rows:
        x, y = (rows.x - self.x_mean_) / self.x_scale_, (rows.y - self.y_mean_) / self.y_scale_
        return rows._replace(x=x, y=y)

    def _hold_out(self, unit: np.ndarray, groups: Any) -> np.ndarray:
        # A handful of distinct covariate rows are kinds of unit, and training needs each kind.
        by_unit = groups is None and unit.max() >= 20
        group = unit if by_unit else cluster_codes(groups, len(unit), "groups")
        n_groups = group.max() + 1
        if n_groups < 2:
            raise ValueError("Validation needs at least two rows, in at least two groups.")
        order = np.random.default_rng(self.random_state).permutation(n_groups)
        return order[group] < max(1, round(VALIDATION_SHARE * n_groups))


def _rows_of(units: Any, X: Any) -> np.ndarray:
    labels, wanted = row_labels(X), pd.Index(list(units))
    if not labels.is_unique:
        raise ValueError("With `units`, X must have one row for each unit, but its index repeats.")
    rows = labels.get_indexer(wanted)
    if (rows < 0).any():
        raise ValueError(
            f"units has labels that X's index lacks: {listed(wanted[rows < 0].unique())}."
        )
    return rows
