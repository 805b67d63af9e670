"""What check_install.sh runs: the library's main jobs, without the extras or the repository."""

from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import graphite as gi
from graphite.pipeline import run_tasks
from graphite.report import paper_table
from graphite.study.scoring import score_method

assert "site-packages" in gi.__file__
assert not any(map(find_spec, ["dvc", "jupyterlab", "papermill", "IPython"]))

models = {"Mean": gi.Mean(), "GraphITE": gi.GraphITE(lambdas=[1])}
tasks = [{"method": name, "model": models[name], "seed": s} for name in models for s in range(2)]
scores = run_tasks(score_method, tasks, gi.datasets.load_screen("gdsc17"), workers=1)
scores = scores.query("drugs == 'all'").assign(screen="gdsc17")
print(paper_table(scores, scores, table=2))
assert scores.groupby("method")["rmse"].mean().idxmin() == "GraphITE"

X, treatment, time, event, effect = gi.datasets.simulate_trial(4000, random_state=0)
forest = gi.CausalSurvivalForest(horizon=1095, n_estimators=100, random_state=0)
result = gi.rate(forest.fit(X, treatment, time, event, propensity=0.5), effect, random_state=0)
print(result.summary)
assert (result.summary["ci_low"] > 0).all()

table = X.assign(treated=treatment, days=time, event=event).head(600)
report = gi.analyse_trial(
    table,
    treatment="treated",
    outcome="days",
    event="event",
    horizon=1095,
    covariates=list(X),
    higher_is_better=True,
)
with TemporaryDirectory() as folder:
    assert "<html" in report.save(Path(folder) / "trial.html").read_text("utf-8")
