from . import cross_trial as cross_trial
from . import experiments as experiments
from . import own_screen as own_screen
from . import own_screen_verdict as own_screen_verdict
from . import protocol as protocol
from . import robustness as robustness
from . import scoring as scoring
from .experiments import run_trials as run_trials
