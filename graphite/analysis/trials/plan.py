"""What the analyst asked for, checked before the table is read."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from graphite.core.inputs import listed
from graphite.evaluation.sequential import LEARNED
from graphite.files.names import loose
from graphite.inference.effects import TARGETS as POPULATIONS
from graphite.inference.outcomes import TARGETS


class TrialPlan(NamedTuple):
    """The parameters of `analyse_trial`, which explains them."""

    treatment: str
    treated_value: Any
    control_value: Any
    outcome: str
    outcome_value: Any
    outcome_unit: str | None
    higher_is_better: bool
    event: str | None
    event_value: Any
    start: str | None
    horizon: Any
    target: str
    covariates: list[str]
    priorities: list[str]
    subgroups: list[str]
    population: str
    cost: Any
    worth: float | None
    where: Mapping[str, Any]
    drop_missing: bool
    patient: str | None
    propensity: Any
    weight: str | None
    cluster: str | None
    read_options: Mapping[str, Any]
    trees: int | None
    n_folds: int
    seed: int

    @property
    def sign(self) -> int:
        """Turns an effect on the outcome into a benefit."""
        return 1 if self.higher_is_better else -1

    @property
    def columns(self) -> dict[str, list[str]]:
        """The columns that each parameter names."""
        single = ["treatment", "outcome", "event", "start", "patient", "weight", "cluster"]
        many = ["covariates", "priorities", "subgroups", "where"]
        chances = self.propensity.values() if is_by_arm(self.propensity) else [self.propensity]
        return (
            {name: [getattr(self, name)] for name in single if getattr(self, name)}
            | {name: list(getattr(self, name)) for name in many}
            | {"propensity": [chance for chance in chances if isinstance(chance, str)]}
        )

    def check(self) -> None:
        """Refuse what makes no sense, before the table is read."""
        for name in ("higher_is_better", "drop_missing"):
            _require(self, name, isinstance(getattr(self, name), bool | np.bool_), "True or False")
        for name, least in {"trees": 4, "n_folds": 2, "seed": 0}.items():
            value = getattr(self, name)
            is_count = isinstance(value, Integral) and int(value) >= least
            is_count |= name == "trees" and value is None
            _require(self, name, is_count, f"a whole number, {least} or more")
        _require(self, "target", self.target in TARGETS, f"one of {TARGETS} (see also population)")
        _require(self, "population", self.population in POPULATIONS, f"one of {POPULATIONS}")
        _require(self, "where", isinstance(self.where, Mapping), "like {'site': ['A', 'B']}")
        _require(self, "read_options", isinstance(self.read_options, Mapping), "a dict")
        _require(self, "covariates", self.covariates, "at least one column known before treatment")
        _require(self, "treatment", self.treatment, "the name of a column")
        _require(self, "outcome", self.outcome, "the name of a column")
        if self.event:
            _require(self, "horizon", _is_positive(self.horizon), "a time that many patients reach")
            _require(self, "outcome_value", self.outcome_value is None, "None if there is an event")
        elif self.target != "rmst":
            _require(self, "event", False, f"the name of a column if target is {self.target!r}")
        if self.worth is not None:
            _require(self, "worth", _is_positive(self.worth), "a number above 0")
            _require(self, "cost", self.cost is not None, "given if worth is")
        _require(
            self, "priorities", LEARNED not in self.priorities, f"named other than {LEARNED!r}"
        )
        self._check_columns()

    def _check_columns(self) -> None:
        for parameter, names in self.columns.items():
            _require(self, parameter, all(isinstance(n, str) for n in names), "columns' names")
        after = [loose(name) for name in (self.treatment, self.outcome, self.event) if name]
        if len(set(after)) < len(after):
            raise ValueError("treatment, outcome and event must name different columns.")
        for parameter in ("covariates", "priorities", "subgroups"):
            if leaked := [name for name in getattr(self, parameter) if loose(name) in after]:
                raise ValueError(
                    f"{listed(leaked)} is the treatment, outcome or event. Take it out of "
                    f"{parameter}, which must be known before treatment."
                )


def is_by_arm(value: Any) -> bool:
    return isinstance(value, Mapping)


def _require(plan: TrialPlan, name: str, holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{name} must be {what}, not {getattr(plan, name)!r}.")


def _is_positive(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < np.inf
