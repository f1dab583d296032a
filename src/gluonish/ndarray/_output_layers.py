"""Layers that end a network: they give its prediction, and have their loss's gradient built in.

They ignore the gradient that flows into them.
"""

from __future__ import annotations

from typing import Any

from gluonish._arrays.stray_keywords import ignore
from gluonish._arrays.text_attributes import operator
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn import output_layers
from gluonish.ndarray._composites import composite


def SoftmaxOutput(
    data: A,
    label: Any,
    grad_scale: float = 1.0,
    ignore_label: float = -1.0,
    multi_output: bool = False,
    use_ignore: bool = False,
    preserve_shape: bool = False,
    normalization: str = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0.0,
    out: Any = None,
    name: str | None = None,
) -> A:
    """The softmax of each sample, with the gradient of its cross-entropy.

    Args:
        data: the scores, ``(batch, classes)``.
        label: classes; or distributions in the shape of ``data``, which are neither ignored, smoothed
            nor normalized.
        ignore_label: the label that ``use_ignore`` means.
        multi_output: the classes lie along axis 1, and the gradient is averaged over later axes.
        use_ignore: predictions labelled ``ignore_label`` get no gradient.
        preserve_shape: the classes lie along the last axis.
        normalization: divide by the number of labels (``"batch"``), or of those that are not
            ``ignore_label`` (``"valid"``).
        out_grad: multiply by the gradient that flows in.
        smooth_alpha: the share of each label that is spread over the other classes.

    Returns:
        An array like ``data``.

    Examples:
        >>> x = nd.array([[0, 0]])
        >>> x.attach_grad()
        >>> with autograd.record():
        ...     y = nd.SoftmaxOutput(x, nd.array([1]))
        >>> y.backward()
        >>> print(y.asnumpy(), x.grad.asnumpy())
        [[0.5 0.5]] [[ 0.5 -0.5]]
    """
    return invoke(
        output_layers.softmax_output,
        data,
        label,
        grad_scale=grad_scale,
        ignore_label=ignore_label,
        multi_output=multi_output,
        use_ignore=use_ignore,
        preserve_shape=preserve_shape,
        normalization=normalization,
        out_grad=out_grad,
        smooth_alpha=smooth_alpha,
        out=out,
    )


@operator
def LinearRegressionOutput(
    data: A,
    label: Any,
    grad_scale: float = 1.0,
    out: Any = None,
    name: str | None = None,
    **stray: Any,
) -> A:
    """``data``, with the gradient ``data - label`` over the number of outputs of a sample.

    Args:
        data: ``(batch, ...)``.
        label: the targets, with as many elements.

    Returns:
        An array like ``data``.

    Examples:
        >>> x = nd.array([[0]])
        >>> x.attach_grad()
        >>> with autograd.record():
        ...     y = nd.LinearRegressionOutput(x, nd.array([[3]]))
        >>> y.backward()
        >>> print(y.asnumpy(), x.grad.asnumpy())
        [[0.]] [[-3.]]
    """
    ignore(stray)
    return invoke(output_layers.linear_regression, data, label, grad_scale=grad_scale, out=out)


@operator
def LogisticRegressionOutput(
    data: A,
    label: Any,
    grad_scale: float = 1.0,
    out: Any = None,
    name: str | None = None,
    **stray: Any,
) -> A:
    """``LinearRegressionOutput`` with ``sigmoid(data)`` for ``data``, in result and gradient.

    Args:
        data: ``(batch, ...)``.
        label: the targets, with as many elements.

    Returns:
        An array like ``data``.

    Examples:
        >>> x = nd.array([[0]])
        >>> x.attach_grad()
        >>> with autograd.record():
        ...     y = nd.LogisticRegressionOutput(x, nd.array([[1]]))
        >>> y.backward()
        >>> print(y.asnumpy(), x.grad.asnumpy())
        [[0.5]] [[-0.5]]
    """
    ignore(stray)
    return invoke(output_layers.logistic_regression, data, label, grad_scale=grad_scale, out=out)


@operator
def MAERegressionOutput(
    data: A,
    label: Any,
    grad_scale: float = 1.0,
    out: Any = None,
    name: str | None = None,
    **stray: Any,
) -> A:
    """``data``, with the gradient ``sign(data - label)`` over the number of outputs of a sample.

    Args:
        data: ``(batch, ...)``.
        label: the targets, with as many elements.

    Returns:
        An array like ``data``.

    Examples:
        >>> x = nd.array([[0]])
        >>> x.attach_grad()
        >>> with autograd.record():
        ...     y = nd.MAERegressionOutput(x, nd.array([[3]]))
        >>> y.backward()
        >>> print(y.asnumpy(), x.grad.asnumpy())
        [[0.]] [[-1.]]
    """
    ignore(stray)
    return invoke(output_layers.absolute_regression, data, label, grad_scale=grad_scale, out=out)


def SVMOutput(
    data: A,
    label: Any,
    margin: float = 1.0,
    regularization_coefficient: float = 1.0,
    use_linear: bool = False,
    out: Any = None,
    name: str | None = None,
) -> A:
    """``data``, with the gradient of each class's hinge loss, squared unless ``use_linear``.

    Args:
        data: the scores, ``(batch, classes)``.
        label: the classes, ``(batch,)``.
        margin: the score beyond which a class costs nothing.
        regularization_coefficient: multiplies the gradient.
        use_linear: do not square the loss.

    Returns:
        An array like ``data``.

    Examples:
        >>> x = nd.array([[0, 0]])
        >>> x.attach_grad()
        >>> with autograd.record():
        ...     y = nd.SVMOutput(x, nd.array([1]))
        >>> y.backward()
        >>> print(y.asnumpy(), x.grad.asnumpy())
        [[0. 0.]] [[ 2. -2.]]
    """
    return invoke(
        output_layers.svm_output,
        data,
        label,
        margin=margin,
        regularization_coefficient=regularization_coefficient,
        use_linear=use_linear,
        out=out,
    )


# Its average is a state to a Symbol alone: on arrays it has a gradient, of zeros.
@composite(like=output_layers.sparseness_penalty, states=(1,))
def IdentityAttachKLSparseReg(
    data: A,
    moving_avg: Any,
    sparseness_target: float = 0.1,
    penalty: float = 0.001,
    momentum: float = 0.9,
    out: Any = None,
    name: str | None = None,
) -> A:
    """``data``, which lies between 0 and 1; a penalty's gradient is added to the one that flows in.

    The penalty is the KL divergence between ``sparseness_target`` and each unit's ``moving_avg``,
    which is updated in training.

    Args:
        data: ``(batch, units)``.
        moving_avg: ``(units,)``.
        sparseness_target: the mean activation that is wanted.
        penalty: the weight of the divergence.
        momentum: the share of ``moving_avg`` that each batch leaves.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.IdentityAttachKLSparseReg(nd.array([[0.5]]), nd.array([0.2])).asnumpy())
        [[0.5]]
    """
    return invoke(
        output_layers.sparseness_penalty,
        data,
        moving_avg,
        sparseness_target=sparseness_target,
        penalty=penalty,
        momentum=momentum,
        out=out,
    )


Softmax = SoftmaxOutput
