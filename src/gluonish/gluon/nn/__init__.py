"""The layers of neural networks."""

from gluonish._core.base.docstrings import complete_arguments as _complete_arguments
from gluonish._core.base.pickling import publish as _publish
from gluonish.gluon import block as _block
from gluonish.gluon._arguments import LAYERS as _LAYERS
from gluonish.gluon.block import Block as Block, HybridBlock as HybridBlock
from gluonish.gluon.nn._attention import (
    KVCache as KVCache,
    MultiHeadAttention as MultiHeadAttention,
)
from gluonish.gluon.nn._language_model import LanguageModel as LanguageModel
from gluonish.gluon.nn._transformer import (
    FeedForward as FeedForward,
    TransformerDecoderLayer as TransformerDecoderLayer,
    TransformerEncoderLayer as TransformerEncoderLayer,
)
from gluonish.gluon.nn.activations import (
    ELU as ELU,
    GELU as GELU,
    SELU as SELU,
    Activation as Activation,
    LeakyReLU as LeakyReLU,
    PReLU as PReLU,
    SiLU as SiLU,
    Swish as Swish,
)
from gluonish.gluon.nn.basic_layers import (
    BatchNorm as BatchNorm,
    BatchNormReLU as BatchNormReLU,
    Concatenate as Concatenate,
    Dense as Dense,
    Dropout as Dropout,
    Embedding as Embedding,
    Flatten as Flatten,
    GroupNorm as GroupNorm,
    HybridConcatenate as HybridConcatenate,
    HybridLambda as HybridLambda,
    HybridSequential as HybridSequential,
    Identity as Identity,
    InstanceNorm as InstanceNorm,
    Lambda as Lambda,
    LayerNorm as LayerNorm,
    RMSNorm as RMSNorm,
    Sequential as Sequential,
    SyncBatchNorm as SyncBatchNorm,
)
from gluonish.gluon.nn.conv_layers import (
    AvgPool1D as AvgPool1D,
    AvgPool2D as AvgPool2D,
    AvgPool3D as AvgPool3D,
    Conv1D as Conv1D,
    Conv1DTranspose as Conv1DTranspose,
    Conv2D as Conv2D,
    Conv2DTranspose as Conv2DTranspose,
    Conv3D as Conv3D,
    Conv3DTranspose as Conv3DTranspose,
    DeformableConvolution as DeformableConvolution,
    GlobalAvgPool1D as GlobalAvgPool1D,
    GlobalAvgPool2D as GlobalAvgPool2D,
    GlobalAvgPool3D as GlobalAvgPool3D,
    GlobalMaxPool1D as GlobalMaxPool1D,
    GlobalMaxPool2D as GlobalMaxPool2D,
    GlobalMaxPool3D as GlobalMaxPool3D,
    MaxPool1D as MaxPool1D,
    MaxPool2D as MaxPool2D,
    MaxPool3D as MaxPool3D,
    ModulatedDeformableConvolution as ModulatedDeformableConvolution,
    PixelShuffle1D as PixelShuffle1D,
    PixelShuffle2D as PixelShuffle2D,
    PixelShuffle3D as PixelShuffle3D,
    ReflectionPad2D as ReflectionPad2D,
)


def __getattr__(name: str) -> object:
    """``SymbolBlock``, which MXNet offers here too, and which loads on first use."""
    if name != "SymbolBlock":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _block.SymbolBlock


_publish(globals())
_complete_arguments(globals(), _LAYERS)
