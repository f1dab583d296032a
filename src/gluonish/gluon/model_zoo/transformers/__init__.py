"""Transformers with weights from the Hugging Face Hub."""

from gluonish._core.base.docstrings import complete_arguments as _complete_arguments
from gluonish._core.base.pickling import publish as _publish
from gluonish.gluon._arguments import NETWORKS as _NETWORKS
from gluonish.gluon.model_zoo.transformers._bert import Bert, DistilBert, Roberta
from gluonish.gluon.model_zoo.transformers._gpt2 import GPT2
from gluonish.gluon.model_zoo.transformers._llama import Llama
from gluonish.gluon.model_zoo.transformers._loading import from_pretrained
from gluonish.gluon.model_zoo.transformers._pretrained import Pretrained
from gluonish.gluon.model_zoo.transformers._vit import ViT

__all__ = ["GPT2", "Bert", "DistilBert", "Llama", "Pretrained", "Roberta", "ViT", "from_pretrained"]

_publish(globals())
_complete_arguments(globals(), _NETWORKS)
