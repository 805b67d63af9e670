from . import base as base
from . import baselines as baselines
from . import components as components
from . import graphgp as graphgp
from . import lookup as lookup
from . import networks as networks
