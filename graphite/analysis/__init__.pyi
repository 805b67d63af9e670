from . import screen as screen
from . import trial as trial
from . import trial_file as trial_file
