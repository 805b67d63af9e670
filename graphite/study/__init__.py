"""The experiments behind the notebooks, and the runner of their trials."""

from graphite.study.project import Project, say
from graphite.study.runner import run_trials

__all__ = ["Project", "run_trials", "say"]
