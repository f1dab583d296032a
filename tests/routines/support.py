"""Comparing a maker's routine, and its pullback, with the plain operator."""

import jax
import numpy as np

import gluonish as mx
from gluonish._core.engine.routine import MAKERS
from gluonish._core.ir.array_type import ABSENT, BOOLEAN, FLOAT, INTEGER, array_type
from gluonish._core.ir.call import specialize
from gluonish._core.ir.derivatives import differentiable_outputs
from tests.kernels.support import assert_close, plainly

_NUMBERS = {float: FLOAT, int: INTEGER, bool: BOOLEAN, type(None): ABSENT}
_KEY = np.array([7, 2027], "uint32")


def call_of(op, *inputs, **attrs):
    """The call of an operator on such arrays, Python numbers and None."""
    types = [_NUMBERS.get(type(x)) or array_type(x.shape, x.dtype, mx.cpu()) for x in inputs]
    return specialize(op, attrs, types, mx.cpu())


def routine_of(call):
    makers = [MAKERS[key] for key in (call.op, call.op.kind) if key in MAKERS]
    assert makers
    return next(filter(None, (make(call) for make in makers)), None)


def _reversed_axes(x):
    return x.T.copy().T


def _second_axis_last(x):
    return np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1) if x.ndim > 1 else x.copy()


def _with_gaps(x):
    return np.repeat(x[..., ::-1], 2, -1)[..., ::-2] if x.ndim else x.copy()


LAYOUTS = np.copy, _reversed_axes, _second_axis_last, _with_gaps


def _laid_out(layout, arrays, overwrites=()):
    """Copies, which are read-only except for those that a routine may overwrite."""
    copies = list(arrays)
    for i, x in enumerate(arrays):
        if isinstance(x, np.ndarray):
            copies[i] = x.copy() if i in overwrites else layout(x)
            copies[i].flags.writeable = i in overwrites
    return copies


def _assert_same(got, expected, tolerance):
    got = list(map(np.asarray, got))
    assert [x.dtype for x in got] == [x.dtype for x in expected]
    for x, wanted in zip(got, expected, strict=True):
        if tolerance and wanted.dtype.kind == "f":
            assert_close(x, wanted, tolerance)
        else:
            np.testing.assert_array_equal(x, wanted, strict=True)


def check(op, *inputs, wrt=(), seeded=None, tolerance=1e-4, **attrs):
    """Assert that there is a routine, and that it agrees with the operator in each of `LAYOUTS`.

    With `wrt`, so must its pullback. An operator that draws is given a key. Gives the routine.
    """
    call = call_of(op, *inputs, **attrs)
    routine = routine_of(call)
    assert routine is not None
    assert routine.cost > 0 and routine.fused_cost >= 0
    inputs = (*inputs, _KEY) if call.draws else inputs
    seeded = differentiable_outputs(call) if seeded is None else seeded
    random = np.random.default_rng(0)
    types = [call.outputs[i] for i in seeded] if wrt else []
    cotangents = [np.asarray(random.standard_normal(x.shape), x.dtype) for x in types]
    arrays = {i: x for i, x in enumerate(inputs) if isinstance(x, np.ndarray)}

    def plain(arrays, cotangents):
        def forward(varied):
            given = {**dict(enumerate(inputs)), **arrays, **dict(zip(wrt, varied, strict=True))}
            outputs = jax.tree.leaves(op.apply(list(given.values()), call.attrs))
            return [outputs[i] for i in seeded if wrt], outputs

        _, pull, outputs = jax.vjp(forward, [arrays[i] for i in wrt], has_aux=True)
        return outputs, pull(cotangents)[0]

    with jax.enable_x64(True):
        outputs, gradients = plainly(plain, arrays, cotangents)
    pullback = routine.pullback(tuple(wrt), seeded) if wrt else None
    for layout in LAYOUTS:
        given = _laid_out(layout, inputs, routine.overwrites)
        _assert_same(routine.run(*given), outputs, tolerance)
        given, saved = _laid_out(layout, inputs, routine.overwrites), None
        if routine.saving is not None:
            *got, saved = routine.saving(*given)
            _assert_same(got, outputs, tolerance)
        if wrt:
            reads = range(len(given)) if pullback.reads is None else pullback.reads
            read = [x if i in reads else None for i, x in enumerate(given)]
            got = pullback.run(saved, *read, *_laid_out(layout, cotangents))
            _assert_same(got, gradients, tolerance)
    return routine
