"""Classic operators that MXNet kept under ``contrib``."""

from gluonish.ndarray._recurrent import CTCLoss as CTCLoss, ctc_loss as ctc_loss
from gluonish.ndarray.contrib._attention import (
    interleaved_matmul_encdec_qk as interleaved_matmul_encdec_qk,
    interleaved_matmul_encdec_valatt as interleaved_matmul_encdec_valatt,
    interleaved_matmul_selfatt_qk as interleaved_matmul_selfatt_qk,
    interleaved_matmul_selfatt_valatt as interleaved_matmul_selfatt_valatt,
)
from gluonish.ndarray.contrib._boxes import (
    MultiBoxDetection as MultiBoxDetection,
    MultiBoxPrior as MultiBoxPrior,
    MultiBoxTarget as MultiBoxTarget,
    MultiProposal as MultiProposal,
    Proposal as Proposal,
    bipartite_matching as bipartite_matching,
    box_decode as box_decode,
    box_encode as box_encode,
    box_iou as box_iou,
    box_nms as box_nms,
    box_non_maximum_suppression as box_non_maximum_suppression,
)
from gluonish.ndarray.contrib._control_flow import (
    cond as cond,
    foreach as foreach,
    while_loop as while_loop,
)
from gluonish.ndarray.contrib._elementwise import (
    allclose as allclose,
    div_sqrt_dim as div_sqrt_dim,
    gradientmultiplier as gradientmultiplier,
    isfinite as isfinite,
    isinf as isinf,
    isnan as isnan,
    quadratic as quadratic,
    round_ste as round_ste,
    sign_ste as sign_ste,
)
from gluonish.ndarray.contrib._graphs import (
    dgl_adjacency as dgl_adjacency,
    dgl_csr_neighbor_non_uniform_sample as dgl_csr_neighbor_non_uniform_sample,
    dgl_csr_neighbor_uniform_sample as dgl_csr_neighbor_uniform_sample,
    dgl_graph_compact as dgl_graph_compact,
    dgl_subgraph as dgl_subgraph,
    edge_id as edge_id,
)
from gluonish.ndarray.contrib._layers import (
    BatchNormWithReLU as BatchNormWithReLU,
    DeformableConvolution as DeformableConvolution,
    ModulatedDeformableConvolution as ModulatedDeformableConvolution,
    SparseEmbedding as SparseEmbedding,
    SyncBatchNorm as SyncBatchNorm,
    sldwin_atten_context as sldwin_atten_context,
    sldwin_atten_mask_like as sldwin_atten_mask_like,
    sldwin_atten_score as sldwin_atten_score,
)
from gluonish.ndarray.contrib._positions import (
    arange_like as arange_like,
    boolean_mask as boolean_mask,
    dynamic_reshape as dynamic_reshape,
    index_array as index_array,
    index_copy as index_copy,
)
from gluonish.ndarray.contrib._quantized import (
    calibrate_entropy as calibrate_entropy,
    dequantize as dequantize,
    quantize as quantize,
    quantize_asym as quantize_asym,
    quantize_v2 as quantize_v2,
    quantized_act as quantized_act,
    quantized_batch_norm as quantized_batch_norm,
    quantized_concat as quantized_concat,
    quantized_conv as quantized_conv,
    quantized_elemwise_add as quantized_elemwise_add,
    quantized_elemwise_mul as quantized_elemwise_mul,
    quantized_embedding as quantized_embedding,
    quantized_flatten as quantized_flatten,
    quantized_fully_connected as quantized_fully_connected,
    quantized_pooling as quantized_pooling,
    quantized_rnn as quantized_rnn,
    requantize as requantize,
)
from gluonish.ndarray.contrib._regions import (
    DeformablePSROIPooling as DeformablePSROIPooling,
    PSROIPooling as PSROIPooling,
    ROIAlign as ROIAlign,
    RROIAlign as RROIAlign,
)
from gluonish.ndarray.contrib._resizing import (
    AdaptiveAvgPooling2D as AdaptiveAvgPooling2D,
    BilinearResize2D as BilinearResize2D,
)
from gluonish.ndarray.contrib._sampling import rand_zipfian as rand_zipfian
from gluonish.ndarray.contrib._signals import (
    count_sketch as count_sketch,
    fft as fft,
    hawkesll as hawkesll,
    ifft as ifft,
)
from gluonish.ndarray.contrib._updates import (
    adabelief_update as adabelief_update,
    adamw_update as adamw_update,
    group_adagrad_update as group_adagrad_update,
    mp_adabelief_update as mp_adabelief_update,
    mp_adamw_update as mp_adamw_update,
    multi_adabelief_update as multi_adabelief_update,
    multi_adamw_update as multi_adamw_update,
    multi_lamb_update as multi_lamb_update,
    multi_lans_update as multi_lans_update,
    multi_mp_adabelief_update as multi_mp_adabelief_update,
    multi_mp_adamw_update as multi_mp_adamw_update,
    multi_mp_lamb_update as multi_mp_lamb_update,
    multi_mp_lans_update as multi_mp_lans_update,
)
from gluonish.ndarray.sparse._creation import getnnz as getnnz
