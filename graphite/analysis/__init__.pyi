from . import screen as screen
from . import screen_verdict as screen_verdict
from . import trial as trial
from . import trial_file as trial_file
