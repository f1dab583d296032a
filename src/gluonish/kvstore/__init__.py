"""Key-value stores, which sum arrays over devices and over the workers of a job."""

from gluonish._core.base.pickling import publish as _publish
from gluonish.kvstore._create import create
from gluonish.kvstore.base import KVStoreBase
from gluonish.kvstore.kvstore import KVStore
from gluonish.kvstore.kvstore_server import KVStoreServer

__all__ = ["KVStore", "KVStoreBase", "KVStoreServer", "create"]


_publish(globals())
