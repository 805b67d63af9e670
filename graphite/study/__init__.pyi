from . import cross_trial as cross_trial
from . import experiments as experiments
from . import protocol as protocol
from . import robustness as robustness
from . import scoring as scoring
from .experiments import run_trials as run_trials
