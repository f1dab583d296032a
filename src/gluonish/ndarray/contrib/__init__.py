"""Classic operators that MXNet kept under ``contrib``."""

from gluonish.ndarray._recurrent import CTCLoss as CTCLoss
from gluonish.ndarray._recurrent import ctc_loss as ctc_loss
from gluonish.ndarray.contrib._attention import *
from gluonish.ndarray.contrib._boxes import *
from gluonish.ndarray.contrib._control_flow import *
from gluonish.ndarray.contrib._elementwise import *
from gluonish.ndarray.contrib._graphs import *
from gluonish.ndarray.contrib._layers import *
from gluonish.ndarray.contrib._positions import *
from gluonish.ndarray.contrib._regions import *
from gluonish.ndarray.contrib._resizing import *
from gluonish.ndarray.contrib._sampling import *
from gluonish.ndarray.contrib._signals import *
from gluonish.ndarray.contrib._updates import *
from gluonish.ndarray.sparse._creation import getnnz as getnnz
