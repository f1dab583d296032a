"""The distributions, and the divergences between them."""

from gluonish._core.base.pickling import publish as _publish
from gluonish.gluon.probability import constraint as constraint, utils as utils
from gluonish.gluon.probability.distributions._base import *
from gluonish.gluon.probability.distributions._categorical import *
from gluonish.gluon.probability.distributions._counts import *
from gluonish.gluon.probability.distributions._derived import *
from gluonish.gluon.probability.distributions._gamma import *
from gluonish.gluon.probability.distributions._location_scale import *
from gluonish.gluon.probability.distributions._multivariate import *
from gluonish.gluon.probability.distributions._relaxed import *
from gluonish.gluon.probability.distributions._wrappers import *
from gluonish.gluon.probability.distributions.divergence import *
from gluonish.gluon.probability.utils import *

_publish(globals())
