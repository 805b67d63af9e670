"""Knowing a tree's training rows again, and marking its predictions for them.

Other units can have the same covariates, so only more matches than chance would give count.
"""

import hashlib
from collections import deque
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import poisson

from graphite.core.covariates import row_keys

MARK = "graphite_training_rows"
BY_CHANCE = 1e-6
REMEMBERED = 100  # predictions, at one bit a row
MIN_PATTERN = 30  # Fewer rows could be grouped alike by chance.


class TrainingRows(NamedTuple):
    """A hash of each row's covariates, and one of its label."""

    values: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, labels: pd.Index) -> TrainingRows:
        return cls(row_keys(matrix, rounded=True), _label_keys(labels))

    def among(self, other: TrainingRows) -> np.ndarray:
        """Which rows of `other` are these rows, known by their labels or by rare covariates."""
        kinds, counts = np.unique(self.values, return_counts=True)
        n, found = len(self.values), np.zeros(len(other.values), bool)
        same = _is_in(other.values + other.labels, self.values + self.labels)
        if np.array_equal(same, _is_in(other.labels, self.labels)):
            # The chance that two units have equal covariates, once for each shared label.
            found |= same & (np.sum((counts / n) ** 2) ** same.sum() < BY_CHANCE)
        # By Good and Turing, a new unit equals one seen once with chance 2 (kinds seen twice) / n.
        rare = _is_in(other.values, kinds[counts == 1])
        twice = np.sum(counts == 2)
        expected = len(rare) * 2 * (twice + 3 * np.sqrt(twice) + 1) / n
        if poisson.sf(len(np.unique(other.values[rare])) - 1, expected) < BY_CHANCE:
            found |= rare
        return found


def marked(actions: pd.Series, is_training: np.ndarray) -> pd.Series:
    """pandas carries `attrs` through slices. As text, they are free to copy and can be stored.

    An array or a table's column has no `attrs`, so the pattern of the actions is remembered too.
    """
    if is_training.any():
        actions.attrs[MARK] = _label_keys(actions.index[is_training]).tobytes().hex()
        if len(actions) >= MIN_PATTERN and actions.nunique() > 1:
            _recent().append((_pattern(actions), np.packbits(is_training)))
    return actions


def marked_rows(actions: Any) -> np.ndarray:
    """Which of these actions a tree chose for its own training rows."""
    if isinstance(actions, pd.Series) and MARK in actions.attrs:
        keys = np.frombuffer(bytes.fromhex(actions.attrs[MARK]), np.int64)
        return _is_in(_label_keys(actions.index), keys)
    if np.ndim(actions) == 1 and (bits := dict(_recent()).get(_pattern(actions))) is not None:
        return np.unpackbits(bits, count=len(actions)).astype(bool)
    return np.zeros(len(actions), bool)


@cache
def _recent() -> deque[tuple[bytes, np.ndarray]]:
    """Behind a function, so that a task's digest does not depend on what was predicted."""
    return deque(maxlen=REMEMBERED)


def _pattern(actions: Any) -> bytes:
    """Which rows share an action, whatever it is called."""
    return hashlib.sha256(pd.factorize(np.asarray(actions))[0].tobytes()).digest()


def _label_keys(labels: pd.Index) -> np.ndarray:
    return pd.util.hash_pandas_object(labels).to_numpy().view(np.int64)


def _is_in(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    return pd.Index(keys).isin(known)
