from . import explore as explore
from . import own_screen as own_screen
from . import own_trial as own_trial
from . import policies as policies
from . import screens as screens
from . import style as style
from . import toc as toc
from . import trials as trials
