"""What neural networks need beyond NumPy: ``from gluonish import npx``."""

from gluonish._arrays.text_attributes import make_operators as _make_operators
from gluonish._core.base.docstrings import complete_arguments as _complete_arguments
from gluonish._core.base.pickling import publish as _publish
from gluonish._core.engine.queue import waitall as waitall
from gluonish._core.runtime.device import (
    Device as Device,
    cpu as cpu,
    cpu_pinned as cpu_pinned,
    current_device as current_device,
    gpu as gpu,
    gpu_memory_info as gpu_memory_info,
    num_gpus as num_gpus,
    num_tpus as num_tpus,
    tpu as tpu,
)
from gluonish.context import Context as Context, current_context as current_context
from gluonish.ndarray._arguments import OPERATORS as _OPERATORS
from gluonish.ndarray.contrib._attention import (
    interleaved_matmul_encdec_qk as interleaved_matmul_encdec_qk,
    interleaved_matmul_encdec_valatt as interleaved_matmul_encdec_valatt,
    interleaved_matmul_selfatt_qk as interleaved_matmul_selfatt_qk,
    interleaved_matmul_selfatt_valatt as interleaved_matmul_selfatt_valatt,
)
from gluonish.numpy_extension import image as image, random as random
from gluonish.numpy_extension._control_flow import (
    cond as cond,
    foreach as foreach,
    while_loop as while_loop,
)
from gluonish.numpy_extension._ctc import (
    ctc_beam_decode as ctc_beam_decode,
    ctc_greedy_decode as ctc_greedy_decode,
    ctc_loss as ctc_loss,
)
from gluonish.numpy_extension._detection import (
    bipartite_matching as bipartite_matching,
    box_decode as box_decode,
    box_encode as box_encode,
    box_iou as box_iou,
    box_nms as box_nms,
    multibox_detection as multibox_detection,
    multibox_prior as multibox_prior,
    multibox_target as multibox_target,
    roi_pooling as roi_pooling,
)
from gluonish.numpy_extension._elementwise import (
    add_n as add_n,
    broadcast_greater as broadcast_greater,
    cast as cast,
    constraint_check as constraint_check,
    digamma as digamma,
    erf as erf,
    erfinv as erfinv,
    gamma as gamma,
    gammaln as gammaln,
    norm as norm,
    relu as relu,
    round_ste as round_ste,
    sigmoid as sigmoid,
    sign_ste as sign_ste,
    smooth_l1 as smooth_l1,
    softsign as softsign,
    stop_gradient as stop_gradient,
)
from gluonish.numpy_extension._files import load as load, save as save, savez as savez
from gluonish.numpy_extension._gathering import (
    gather_nd as gather_nd,
    index_add as index_add,
    index_update as index_update,
    nonzero as nonzero,
    one_hot as one_hot,
    pick as pick,
)
from gluonish.numpy_extension._interchange import (
    from_dlpack as from_dlpack,
    from_numpy as from_numpy,
    to_dlpack_for_read as to_dlpack_for_read,
    to_dlpack_for_write as to_dlpack_for_write,
)
from gluonish.numpy_extension._layers import (
    activation as activation,
    batch_norm as batch_norm,
    batch_norm_with_relu as batch_norm_with_relu,
    convolution as convolution,
    deconvolution as deconvolution,
    deformable_convolution as deformable_convolution,
    dropout as dropout,
    embedding as embedding,
    fully_connected as fully_connected,
    group_norm as group_norm,
    instance_norm as instance_norm,
    layer_norm as layer_norm,
    leaky_relu as leaky_relu,
    log_softmax as log_softmax,
    masked_log_softmax as masked_log_softmax,
    masked_softmax as masked_softmax,
    modulated_deformable_convolution as modulated_deformable_convolution,
    pooling as pooling,
    sldwin_atten_context as sldwin_atten_context,
    sldwin_atten_mask_like as sldwin_atten_mask_like,
    sldwin_atten_score as sldwin_atten_score,
    softmax as softmax,
    sync_batch_norm as sync_batch_norm,
)
from gluonish.numpy_extension._products import batch_dot as batch_dot
from gluonish.numpy_extension._recurrent import rnn as rnn
from gluonish.numpy_extension._sampling import (
    scalar_poisson as scalar_poisson,
    seed as seed,
    tensor_poisson as tensor_poisson,
)
from gluonish.numpy_extension._semantics import (
    get_cuda_compute_capability as get_cuda_compute_capability,
    is_np_array as is_np_array,
    is_np_default_dtype as is_np_default_dtype,
    is_np_shape as is_np_shape,
    np_array as np_array,
    np_default_dtype as np_default_dtype,
    np_shape as np_shape,
    reset_np as reset_np,
    set_np as set_np,
    set_np_default_dtype as set_np_default_dtype,
    set_np_shape as set_np_shape,
    use_np as use_np,
    use_np_array as use_np_array,
    use_np_default_dtype as use_np_default_dtype,
    use_np_shape as use_np_shape,
)
from gluonish.numpy_extension._sequences import (
    sequence_last as sequence_last,
    sequence_mask as sequence_mask,
    sequence_reverse as sequence_reverse,
)
from gluonish.numpy_extension._shapes import (
    arange_like as arange_like,
    batch_flatten as batch_flatten,
    broadcast_like as broadcast_like,
    pad as pad,
    reshape as reshape,
    reshape_like as reshape_like,
    shape_array as shape_array,
    slice as slice,
    slice_channel as slice_channel,
    slice_like as slice_like,
)
from gluonish.numpy_extension._sorting import topk as topk

_make_operators(globals(), vars(random))
_publish(globals())
for _namespace in (globals(), vars(random)):
    _complete_arguments(_namespace, _OPERATORS)
