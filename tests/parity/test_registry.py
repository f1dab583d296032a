"""What must hold of every registered operator, checked on the calls that the cases make."""

import contextlib

import jax
import numpy as onp
import pytest

import gluonish
from gluonish import _ops
from gluonish._core.engine import execution
from gluonish._core.engine.call_state import _translated, routine_of
from gluonish._core.ir import templates
from gluonish._core.ir.array_type import BOOLEAN, FLOAT, INTEGER, array_type
from gluonish._core.ir.call import Call, specialize
from gluonish._core.ir.derivatives import PULLBACK, differentiable_outputs
from gluonish._core.ir.jaxprs import bodies_of
from gluonish._core.ir.registry import OPERATORS
from gluonish._core.ir.traits import Kind
from gluonish._core.runtime import backend
from tests.parity.calls import calls_by_operator, pullbacks_of

_ops.load_all()
pytestmark = pytest.mark.registry
CALLS_TRIED = 3


@pytest.fixture(params=sorted(OPERATORS))
def calls(request):
    """An operator's calls, the largest first. The test fails if no case makes any."""
    found = calls_by_operator()[OPERATORS[request.param]]
    assert found, f"no case in tests/parity/cases uses {request.param}"
    return dict(sorted(found.items(), key=lambda item: -sum(x.size for x in item[0].inputs)))


def test_numpy_and_xla_agree(calls):
    for call, values in list(calls.items())[:1]:
        inputs = [value.compute() for value in values]
        on_xla = execution.run_on_xla(call, inputs)
        assert [(x.shape, x.dtype) for x in on_xla] == [(x.shape, x.dtype) for x in call.outputs]
        for ours, theirs in zip(
            execution.run_on_host(call, inputs) if routine_of(call) else (), on_xla, strict=False
        ):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            tolerance = 1e-2 if ours.itemsize == 2 else 1e-4
            ours, theirs = (onp.asarray(x).astype("float64") for x in (ours, theirs))
            onp.testing.assert_allclose(ours, theirs, tolerance, tolerance, err_msg=str(call))


def resized(call, old, new):
    """The call's input types and attributes, with one size in the place of another."""

    def changed(x):
        return tuple(map(changed, x)) if type(x) is tuple else new if x == old else x

    types = [
        array_type(changed(x.shape), x.dtype, x.device) if x.shape else x for x in call.operands
    ]
    sized = ("shape", "size", "newshape", "num_hidden")
    attrs = {name: changed(x) if name in sized else x for name, x in call.attrs.items()}
    return attrs, types


def results_of(function, *arguments):
    with onp.errstate(all="ignore"):
        return [onp.asarray(x).astype("float64") for x in function.run(*arguments)]


def check_template(origin, call, inputs):
    """If the template of ``origin`` takes the call, it must do what the call's own trace does."""
    sizes, (template, _) = [], origin.template
    is_related = templates._pattern(call, sizes) == templates._pattern(origin, [])
    if not is_related or template.shapes(*sizes) is None:
        return
    assert template.outputs(sizes) == call.outputs, call
    own, general = _translated(call, None), _translated(template.call, template.guards)
    if own and general:
        pairs = zip(results_of(general, *sizes, *inputs), results_of(own, *inputs), strict=True)
        for ours, theirs in pairs:
            onp.testing.assert_allclose(ours, theirs, 1e-2, 1e-3, err_msg=str(call))


def test_a_template_serves_only_the_shapes_that_it_is_right_for(calls):
    traced = [(call, xs) for call, xs in calls.items() if not call.op.infer and call.template]
    for call, values in traced[:2]:
        origins = [call, *(x for x in pullbacks_of(call) if x.template)]
        lengths = sorted({n for x in call.operands for n in x.shape if n > 1})
        data = [*(value.compute() for value in values), *[1] * len(call.outputs)]
        # A longer axis, one that JAX would broadcast, and one that equals another.
        for old, new in [(n, m) for n in lengths[:3] for m in (n + 3, 1, lengths[0]) if m != n]:
            arguments = call.op, *resized(call, old, new), call.device
            try:
                (other := Call(*arguments)).trace()
            except gluonish.MXNetError:
                with pytest.raises(gluonish.MXNetError):
                    Call(*arguments, generalizes=True)
                continue
            for origin, each in zip(origins, [other, *pullbacks_of(other)], strict=False):
                given = zip(each.inputs, data, strict=False)
                inputs = [
                    onp.resize(x, t.shape).astype(t.dtype) if t.device else x for t, x in given
                ]
                check_template(origin, each, inputs)


def test_an_elementwise_operator_does_not_mind_the_order_of_elements(calls):
    for call, values in list(calls.items())[:CALLS_TRIED]:
        if call.op.kind is Kind.ELEMENTWISE:
            inputs = [value.compute() for value in values]
            flipped = [onp.flip(x).copy() if onp.ndim(x) else x for x in inputs]
            for x, y in zip(execution.run(call, inputs), execution.run(call, flipped), strict=True):
                x, y = (onp.asarray(array).astype("float64") for array in (x, y))
                onp.testing.assert_allclose(onp.flip(y), x, rtol=1e-6, err_msg=str(call))


def test_lowers_under_a_callers_jit_with_64_bit_types_off(calls):
    def narrowed(given):
        dtype = jax.dtypes.canonicalize_dtype(given.dtype)
        return jax.ShapeDtypeStruct(given.shape, dtype, weak_type=given.weak_type)

    for call in list(calls)[:CALLS_TRIED]:
        inputs = jax.tree.map(narrowed, [given.abstract() for given in call.inputs])
        function = jax.jit(lambda *xs, call=call: call.op.apply(xs, call.attrs))
        outputs = jax.tree.leaves(function.lower(*inputs).out_info)
        wanted = [narrowed(given.abstract()) for given in call.outputs]
        assert [(x.shape, x.dtype) for x in outputs] == [(x.shape, x.dtype) for x in wanted]


def with_dynamic_axis(call):
    """The call's inputs and attributes with one size made symbolic, in each plausible way."""
    (dynamic,) = jax.export.symbolic_shape("batch", constraints=["batch >= 2"])
    inputs = call.inputs[: len(call.inputs) - bool(call.draws)]

    def made_dynamic(given, size, axes):
        if given.device is None:
            return given
        shape = tuple(dynamic if n == size and i in axes else n for i, n in enumerate(given.shape))
        return array_type(shape, given.dtype, given.device)

    def in_attr(value, size):
        if type(value) is not tuple:
            return value
        return tuple(dynamic if type(n) is int and n == size else n for n in value)

    # Sequences come time first, and anchors that all images share come before the images.
    for axis, choose in ((0, min), (1, min), (0, max)):
        first = choose((i for i, x in enumerate(inputs) if len(x.shape) > axis), default=None)
        if first is None:
            continue
        size = inputs[first].shape[axis]
        alone = [made_dynamic(x, size, [axis]) if i == first else x for i, x in enumerate(inputs)]
        for types in (
            alone,
            *([made_dynamic(x, size, axes) for x in inputs] for axes in ([axis], [0, 1])),
        ):
            yield types, call.attrs
            yield types, {name: in_attr(value, size) for name, value in call.attrs.items()}


def test_traces_with_a_symbolic_batch_size(calls):
    errors = []
    for call in calls:
        for types, attrs in with_dynamic_axis(call):
            try:
                dynamic = specialize(call.op, attrs, types, call.device)
                with jax.enable_x64(True), backend.tracing():
                    jax.export.export(jax.jit(dynamic.stage))(
                        *[x.abstract() for x in dynamic.inputs]
                    )
                return
            except Exception as error:
                errors.append(error)
    takes_only_numbers = all(
        given in (FLOAT, INTEGER, BOOLEAN) or not given.shape
        for call in calls
        for given in call.inputs[: len(call.inputs) - bool(call.draws)]
    )
    assert takes_only_numbers or call.op.fixed_shapes, errors[0]


HALF = onp.dtype("float16")
# Their sums have one term that is not zero, as when the gradient of a permutation is scattered.
ONE_TERM = [
    "SequenceLast",
    "SequenceReverse",
    "_advanced_index_assign",
    "_cache_append",
    "_choose",
    "_contrib_box_nms",
    "_linalg_extractdiag",
    "_linalg_extracttrian",
    "_linalg_maketrian",
    "_npi_insert",
    "_npx_index_update",
    "_shuffle",
    "diag",
    "fill_element_0index",
    "pick",
    "scatter_nd",
    "sort",
    "topk",
]


def in_half_precision(call):
    """The pullback of the call on float16 arrays, which holds the forward pass too."""
    floats = {x.dtype for x in call.inputs if x.is_float and x.device}
    narrowest = min(floats, key=lambda dtype: dtype.itemsize, default=HALF)
    types = [
        array_type(x.shape, HALF, x.device) if x.device and x.dtype == narrowest else x
        for x in call.inputs[: len(call.inputs) - bool(call.draws)]
    ]
    attrs = {
        name: HALF if isinstance(x, onp.dtype) and x == narrowest else x
        for name, x in call.attrs.items()
    }
    half = specialize(call.op, attrs, types, call.device)
    wrt = tuple(i for i, x in enumerate(types) if x.dtype == HALF)
    seeded = differentiable_outputs(half)
    if not (wrt and seeded) or call.writes == tuple(range(len(call.outputs))):
        return half
    attrs = {"call": half, "wrt": wrt, "seeded": seeded}
    return specialize(PULLBACK, attrs, [*half.inputs, *(half.outputs[i] for i in seeded)])


def half_precision_sums(jaxpr):
    """The primitives that add up more than two terms in float16."""
    terms = {}
    for equation in jaxpr.eqns:
        name, results = equation.primitive.name, equation.outvars
        for body in bodies_of(equation):
            yield from half_precision_sums(body)
        if not results or results[0].aval.dtype != HALF:
            continue
        if name == "add_any":  # a few uses of one operand, as in any formula, cannot stall
            terms[id(results[0])] = sum(terms.get(id(x), 1) for x in equation.invars)
            if terms[id(results[0])] > 6:
                yield name
        elif name in ("reduce_sum", "reduce"):
            if equation.invars[0].aval.size > 2 * results[0].aval.size:
                yield name
        elif name.replace("-", "_") == "scatter_add":
            if not equation.params["unique_indices"]:
                yield name
        elif name in ("cumsum", "reduce_window_sum", "select_and_scatter_add"):
            yield name


def test_half_precision_is_summed_in_float32(calls):
    kinds = {}
    for call in calls:
        shapes = tuple((len(x.shape), x.size == call.inputs[0].size) for x in call.inputs)
        switches = tuple(x for x in call.attrs.values() if isinstance(x, str | bool))
        kinds.setdefault((shapes, switches), call)
    found = set()
    for call in kinds.values():
        with contextlib.suppress(gluonish.MXNetError):  # it refuses float16, or has no gradient
            found.update(half_precision_sums(in_half_precision(call).jaxpr.jaxpr))
    assert bool(found) == (call.op.name in ONE_TERM), found
