"""The exactly best shallow tree of actions (Athey and Wager 2021)."""

from concurrent.futures import ThreadPoolExecutor
from html import escape
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from graphite.core.covariates import as_matrix, learn_schema
from graphite.core.estimator import Estimator
from graphite.core.inputs import check_rows, check_size, listed, row_labels, weights
from graphite.core.progress import progress_bar
from graphite.evaluation.questions import Column, Question, columns_of
from graphite.evaluation.scores import control_of, net_rewards, rows_of, unpack
from graphite.evaluation.summary import AS_TEXT
from graphite.evaluation.training_rows import TrainingRows, marked
from graphite.evaluation.tree_search import (
    MAX_SET_LEVELS,
    Problem,
    best_split,
    pose,
    steps_needed,
    whole_rewards,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_STEPS = 1e11
MAX_REWARDS = 20_000_000  # Units x actions. Each thread holds about 60 bytes for each.
STEPS_PER_THREAD = 1e6  # Below this, a thread costs more than it saves.
LEAF = Question("", np.nan, [], False, "", "")


class Node(NamedTuple):
    """A leaf has the question LEAF, and no children."""

    action: int
    units: int
    question: Question
    children: list[int]  # For yes, and for no.


class PolicyTree(Estimator):
    """The tree of at most `max_depth` questions whose actions have the highest mean reward.

    The search is exact, not greedy. A number is cut at a threshold, a text column is split into
    two sets of levels, and gaps take whichever side is better. Grade a tree with `policy_value`.

    Parameters
    ----------
    max_depth : 1, 2 or 3. A search too large to finish in minutes is refused.
    min_samples_leaf : the fewest training units in a leaf, whatever their weights.
    n_jobs : threads, -1 for all cores. It never changes the result.

    Attributes
    ----------
    actions_ : the names of the actions.
    nodes_ : the tree, root first.
    """

    allows_missing = True
    nodes_: list[Node]
    training_rows_: TrainingRows

    def __init__(
        self,
        max_depth: int = 2,
        *,
        min_samples_leaf: int = 1,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(
        self,
        X: Any,
        rewards: Any,
        *,
        cost: Any = None,
        control: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Find the best tree.

        rewards: (n, actions); or a fitted forest or CausalGP, which brings its scores, control and
            weights; or (n,) scores, for the actions "control" and "treated".
        cost: subtracted from the rewards, so in the outcome's units. One number, one per action
            (best as a dict), or a table by unit and action. The control is free.
        control: the name of one more action, whose reward is 0. Scores from graphite know theirs.
        """
        fitted, control = rows_of(rewards), control_of(rewards) if control is None else control
        rewards, sample_weight, _ = unpack(rewards, sample_weight, None)
        n = check_rows(fitted=fitted, X=X, rewards=rewards, sample_weight=sample_weight)
        table, weight = net_rewards(rewards, "rewards", cost, control), weights(sample_weight, n)
        used = weight > 0
        self._check_settings(table)
        schema = learn_schema(X)
        matrix = as_matrix(X, schema, self.allows_missing)[used]
        columns = columns_of(matrix, schema, X)
        whole = whole_rewards(table.to_numpy()[used], weight[used])
        codes, orderings = zip(*(column.encode(whole) for column in columns), strict=True)
        problem = pose(list(codes), list(orderings), whole, self.min_samples_leaf)
        self.nodes_ = self._search(problem, columns)  # A refusal leaves an earlier fit whole.
        self.schema_, self.actions_ = schema, table.columns
        self.training_rows_ = TrainingRows.of(matrix, row_labels(X)[used])
        self.many_levels_ = [
            column.name
            for column, size in zip(columns, problem.sizes, strict=True)
            if column.kind == "levels" and size > MAX_SET_LEVELS
        ]
        return self

    def predict(self, X: Any) -> pd.Series:
        """The name of each row's action. `policy_value` refuses those of the training rows."""
        matrix, labels = self._covariates(X), row_labels(X)
        chosen = np.array([node.action for node in self.nodes_])[self._descend(matrix)]
        actions = pd.Series(self.actions_[chosen], labels, name="policy")
        return marked(actions, self.training_rows_.among(TrainingRows.of(matrix, labels)))

    def apply(self, X: Any) -> np.ndarray:
        """The leaf of each row, as a label of `leaves()`."""
        return self._descend(self._covariates(X))

    def leaves(self) -> pd.DataFrame:
        """A row per leaf: its rule in words, its action, and its number of training units."""
        check_is_fitted(self)
        paths: dict[int, list[str]] = {0: []}
        for number, node in enumerate(self.nodes_):
            for child, answer in zip(node.children, node.question.answers, strict=False):
                paths[child] = [*paths[number], f"({answer})" if " or " in answer else answer]
        rows = {
            number: (" and ".join(paths[number]) or "everyone", self._action(node), node.units)
            for number, node in enumerate(self.nodes_)
            if not node.children
        }
        columns = ["rule", "action", "units"]
        return pd.DataFrame(rows.values(), pd.Index(rows, name="leaf"), columns)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the tree, from its root on the left to its actions on the right."""
        from graphite.plots.policies import plot_tree  # Computing never loads matplotlib.

        check_is_fitted(self)
        rows = [(n.children, n.question.answers, n.action, n.units) for n in self.nodes_]
        table = pd.DataFrame(rows, columns=["children", "answers", "action", "units"])
        return plot_tree(table, self.actions_, ax)

    def __str__(self) -> str:
        if not self.__sklearn_is_fitted__():
            return repr(self)
        root = self.nodes_[0]
        lines = self._lines(root, "") if root.children else [f"everyone{self._outcome(root)}"]
        if self.many_levels_:
            lines.append(
                f"Only some sets of levels were tried for {listed(self.many_levels_)}, "
                f"with over {MAX_SET_LEVELS} levels."
            )
        return "\n".join(lines)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": str(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        return f'<pre class="{AS_TEXT}">{escape(str(self))}</pre>'

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "nodes_")

    def _check_settings(self, rewards: pd.DataFrame) -> None:
        if not isinstance(self.max_depth, Integral) or self.max_depth not in (1, 2, 3):
            raise ValueError(f"max_depth must be 1, 2 or 3, not {self.max_depth!r}.")
        leaf = self.min_samples_leaf
        if not isinstance(leaf, Integral) or int(leaf) < 1:
            raise ValueError(f"min_samples_leaf must be a whole number, 1 or more, not {leaf!r}.")
        if rewards.shape[1] < 2:
            raise ValueError(
                "rewards has one action, so there is nothing to choose. If it holds scores against "
                "a control, name that arm with control=."
            )
        check_size(rewards.size, MAX_REWARDS, "rewards (units x actions)")

    def _search(self, problem: Problem, columns: list[Column]) -> list[Node]:
        steps = steps_needed(problem, self.max_depth)
        if steps > MAX_STEPS:
            costly = np.argsort(-problem.sizes * np.diff(problem.first_ordering), kind="stable")
            names = listed(columns[c].name for c in costly[:3])
            raise ValueError(
                f"This search is too large to finish: about {steps:.0e} steps, where the limit is "
                f"{MAX_STEPS:.0e}. Lower max_depth, use fewer columns or actions, or round or "
                f"group the columns with the most splits: {names}."
            )
        nodes: list[Node] = []
        threads = min(effective_n_jobs(self.n_jobs), 1 + int(steps / STEPS_PER_THREAD))
        pool = ThreadPoolExecutor(threads)

        def mapper(search: Any, items: range) -> Any:
            return progress_bar(pool.map(search, items), "Columns", self.progress, total=len(items))

        def grow(rows: np.ndarray, depth: int) -> int:
            number, action = len(nodes), int(problem.rewards[rows, :-1].sum(axis=0).argmax())
            nodes.append(Node(action, len(rows), LEAF, []))
            if split := best_split(problem, rows, depth, mapper):
                is_left = split.goes_left[problem.codes[split.column, rows]]
                question, is_yes = columns[split.column].question(rows, is_left)
                children = [grow(rows[side], depth - 1) for side in (is_yes, ~is_yes)]
                nodes[number] = Node(action, len(rows), question, children)
            return number

        try:
            grow(np.arange(len(problem.rewards), dtype=np.uint32), self.max_depth)
        finally:
            pool.shutdown(cancel_futures=True)  # An interrupt does not wait for the other columns.
        return nodes

    def _descend(self, matrix: np.ndarray) -> np.ndarray:
        place = np.zeros(len(matrix), int)
        for number, node in enumerate(self.nodes_):
            if node.children:
                here, is_yes = place == number, node.question.ask(matrix, self.schema_)
                place[here] = np.where(is_yes[here], *node.children)
        return place

    def _action(self, node: Node) -> Any:
        return self.actions_[node.action]

    def _outcome(self, leaf: Node) -> str:
        return f" → {self._action(leaf)}  (n = {leaf.units:,})"

    def _lines(self, node: Node, indent: str) -> list[str]:
        lines = []
        for number, answer in zip(node.children, node.question.answers, strict=True):
            child = self.nodes_[number]
            lines.append(indent + answer + ("" if child.children else self._outcome(child)))
            lines += self._lines(child, indent + "    ") if child.children else []
        return lines
