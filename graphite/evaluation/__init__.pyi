from . import aipw as aipw
from . import folds as folds
from . import metrics as metrics
from . import paired as paired
from . import rate as rate
from . import sequential as sequential
from . import toc as toc
