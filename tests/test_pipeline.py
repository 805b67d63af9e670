"""The committed results belong to the committed code."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

import graphite as gi
from graphite.study.experiments import build_model
from graphite.study.fingerprint import _code
from graphite.study.scoring import score_method

ROOT = Path(__file__).parents[1]
PARAMS = yaml.safe_load((ROOT / "params.yaml").read_bytes())
STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["stages"]
LAYERS = [
    {"datasets", "evaluation", "forests", "models"},
    {"files"},
    {"plots"},
    {"study"},
    {"report"},
]


@pytest.mark.parametrize(
    ("method", "tolerance"),
    # Another processor rounds differently, which can move a network's stopping point.
    [("Drug mean", 1e-4), ("GraphGP", 1e-3), ("GNN", 0.05), ("GraphITE", 0.05)],
)
def test_refitting_a_committed_trial_gives_its_stored_scores(method, tolerance):
    stored = pd.read_csv(ROOT / "results" / "untuned.csv")
    stored = stored.query("method == @method and seed == 0 and chosen and drugs == 'all'").iloc[0]
    model = build_model(**PARAMS["methods"][method])
    refit = score_method(gi.datasets.load_screen("gdsc17"), method, model, seed=0)[0]
    assert [refit["rmse"], refit["ci"]] == pytest.approx(
        [stored["rmse"], stored["ci"]], abs=tolerance
    )


def test_a_comparison_depends_on_all_its_code_and_methods():
    deps = STAGES["table2"]["deps"]
    modules = ["graphite.study.scoring", "graphite.models.neural", "graphite.models.graphgp"]
    used = {name for module in modules for name, _ in _code(module) if name.startswith("graphite")}
    paths = {name.replace(".", "/") for name in used - {"graphite.atomic", "graphite.progress"}}
    assert not [path for path in paths if not any(f"{path}.py".startswith(dep) for dep in deps)]
    for name, stage in STAGES.items():
        methods = PARAMS.get(name, {}).get("methods", [])
        assert {f"methods.{method}" for method in methods} <= set(stage.get("params", []))


def test_no_stage_depends_on_where_it_runs():
    assert not [
        key for stage in STAGES.values() for key in stage.get("params", []) if "runner" in key
    ]


def test_defaults_are_the_winners_of_the_tuning_stage():
    means = pd.read_csv(ROOT / "results" / "tuning.csv").groupby("method")["rmse"].mean()
    for winner in means.groupby(lambda name: name.split(": ")[0]).idxmin():
        family, settings = winner.split(": ")
        best = {key: float(value) for key, value in re.findall(r"(\w+)=([\d.]+)", settings)}
        assert best.items() <= build_model(**PARAMS["methods"][family]).get_params().items(), family


def test_imports_run_one_way():
    level = {name: i for i, layer in enumerate(LAYERS) for name in layer}
    for path in ROOT.glob("graphite/*/**/*.py"):
        own = path.relative_to(ROOT).parts[1]
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("graphite."):
                other = node.module.split(".")[1]
                assert other == own or level.get(other, -1) < level[own], (path.name, node.module)


def test_forests_rate_and_graphgp_load_without_torch():
    code = "import graphite as gi, sys; gi.rate, gi.CausalSurvivalForest, gi.GraphGP, gi.datasets"
    assert (
        subprocess.run(
            [sys.executable, "-c", f"{code}; sys.exit('torch' in sys.modules)"]
        ).returncode
        == 0
    )


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_committed_notebooks_are_clean_lessons(path):
    text = path.read_text("utf-8")
    outputs = [output for cell in json.loads(text)["cells"] for output in cell.get("outputs", [])]
    assert outputs and not [
        o for o in outputs if o["output_type"] == "error" or o.get("name") == "stderr"
    ]
    assert "Key ideas" in text and text.count("<summary>Solution</summary>") >= 2
    assert str(ROOT) not in text
