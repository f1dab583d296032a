"""The same workloads written by hand in JAX: channels last, one jitted step, donated weights.

A network is a function of `p` and its input; `p(*shape)` gives it its next parameter.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.nn import relu

from benchmarks.shapes import INCEPTION, WORKLOADS, batch, network_of

jax.config.update("jax_default_matmul_precision", "highest")


def dense(p, x, *widths):
    for i, width in enumerate(widths):
        x = (relu(x) if i else x) @ p(x.shape[-1], width) + p(width)
    return x


def flat(x):
    return x.reshape(len(x), -1)


def convolve(p, x, channels, kernel, stride=1, groups=1, padded=True):
    rank = x.ndim - 2
    axes = "HW"[:rank]
    weight = p(*[kernel] * rank, x.shape[-1] // groups, channels)
    layouts, pad = (f"N{axes}C", f"{axes}IO", f"N{axes}C"), [(padded * kernel // 2,) * 2] * rank
    return lax.conv_general_dilated(x, weight, [stride] * rank, pad, None, None, layouts, groups)


def normalized(p, x, axes=(0, 1, 2)):
    """Running statistics are not kept, which is in this peer's favour."""
    if p.trains:
        x = (x - x.mean(axes, keepdims=True)) * lax.rsqrt(x.var(axes, keepdims=True) + 1e-5)
    return x * (1 + p(x.shape[-1])) + p(x.shape[-1])


def unit(p, x, *sizes, **options):
    return relu(normalized(p, convolve(p, x, *sizes, **options)))


def pool(x, kernel, stride, pad=0, start=-np.inf, combine=lax.max):
    window, strides = (1, kernel, kernel, 1), (1, stride, stride, 1)
    return lax.reduce_window(
        x, start, combine, window, strides, [(0, 0), *[(pad, pad)] * 2, (0, 0)]
    )


def lenet(p, x):
    for channels in (20, 50):
        x = pool(relu(convolve(p, x, channels, 5, padded=False) + p(channels)), 2, 2)
    return dense(p, flat(x), 500, 10)


def resnet(p, x, depths, bottleneck, classes):
    x = pool(unit(p, x, 64, 7, 2), 3, 2, 1) if bottleneck else convolve(p, x, 64, 3)
    for stage, depth in enumerate(depths):
        width = (256 if bottleneck else 64) << stage
        for i in range(depth):
            stride = 2 if stage and not i else 1
            if bottleneck:
                y = convolve(p, unit(p, unit(p, x, width // 4, 1, stride), width // 4, 3), width, 1)
            else:
                y = convolve(p, unit(p, x, width, 3, stride), width, 3)
            if x.shape != y.shape:
                x = normalized(p, convolve(p, x, width, 1, stride))
            x = relu(x + normalized(p, y))
    return dense(p, x.mean((1, 2)), classes)


def mobilenet(p, x):
    x = unit(p, x, 16, 3, 2)
    widths = [32, 64, 64, 128, 128, *[256] * 6, 512, 512]
    for width, stride in zip(widths, [1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1], strict=True):
        x = unit(p, unit(p, x, x.shape[-1], 3, stride, groups=x.shape[-1]), width, 1)
    return dense(p, x.mean((1, 2)), 10)


def lstm(p, x):
    x = p(2000, 256)[x]
    for _ in range(2):

        def step(state, from_input, recurrent=p(256, 1024)):  # noqa: B008
            admit, forget, new, emit = jnp.split(from_input + state[0] @ recurrent, 4, -1)
            memory = jax.nn.sigmoid(forget) * state[1] + jax.nn.sigmoid(admit) * jnp.tanh(new)
            output = jax.nn.sigmoid(emit) * jnp.tanh(memory)
            return (output, memory), output

        x = lax.scan(step, (jnp.zeros_like(x[0]),) * 2, dense(p, x, 1024))[1]
    return dense(p, x, 2000)


def transformer(p, x):
    for _ in range(2):
        query, key, value = (dense(p, x, 128).reshape(*x.shape[:2], 4, 32) for _ in range(3))
        weights = jax.nn.softmax(jnp.einsum("nqhd,nkhd->nhqk", query, key) * 32**-0.5)
        attended = jnp.einsum("nhqk,nkhd->nqhd", weights, value).reshape(x.shape)
        x = normalized(p, x + dense(p, attended, 128), -1)
        x = normalized(p, x + dense(p, x, 512, 128), -1)
    return dense(p, flat(x), 10)


def densenet(p, x):
    def convolved(x, channels, kernel):
        return convolve(p, relu(normalized(p, x)), channels, kernel)

    x = pool(unit(p, x, 64, 7, 2), 3, 2, 1)
    for stage, depth in enumerate((6, 12, 24, 16)):
        if stage:
            x = pool(convolved(x, x.shape[-1] // 2, 1), 2, 2, 0, 0.0, lax.add) / 4
        for _ in range(depth):
            x = jnp.concatenate([x, convolved(convolved(x, 128, 1), 32, 3)], -1)
    return dense(p, relu(normalized(p, x)).mean((1, 2)), 10)


def inception(p, x):
    x = unit(p, unit(p, pool(unit(p, x, 64, 7, 2), 3, 2, 1), 64, 1), 192, 3)
    for i, (one, to_three, three, to_five, five, pooled) in enumerate(INCEPTION):
        x = x if i == 1 else pool(x, 3, 2, 1)
        wide = unit(p, unit(p, x, to_three, 1), three, 3), unit(p, unit(p, x, to_five, 1), five, 5)
        x = jnp.concatenate([unit(p, x, one, 1), *wide, unit(p, pool(x, 3, 1, 1), pooled, 1)], -1)
    return dense(p, x.mean((1, 2)), 10)


def unet(p, x):
    def level(x, width):
        x = unit(p, unit(p, x, width, 3), width, 3)
        if width == 128:
            return x
        coarser = level(pool(x, 2, 2), 2 * width)
        up = lax.conv_transpose(coarser, p(2, 2, 2 * width, width), (2, 2), "VALID") + p(width)
        return unit(p, unit(p, jnp.concatenate([x, up], -1), width, 3), width, 3)

    return dense(p, level(x, 32), 10)


def conv1d(p, x):
    for channels, stride in ((64, 1), (128, 2), (128, 2)):
        x = relu(convolve(p, x, channels, 5, stride) + p(channels))
    return dense(p, x.mean(1), 10)


NETS = {
    "mlp": lambda p, x: dense(p, x, 256, 128, 10),
    "lenet": lenet,
    "resnet18": lambda p, x: resnet(p, x, [2] * 4, False, 10),
    "mobilenet": mobilenet,
    "lstm": lstm,
    "transformer": transformer,
    "resnet50-infer": lambda p, x: resnet(p, x, [3, 4, 6, 3], True, 1000),
    "densenet": densenet,
    "inception": inception,
    "unet": unet,
    "conv1d": conv1d,
}


def forward(name, supply, x):
    def p(*shape):
        return supply(shape)

    p.trains = WORKLOADS[name].trains
    return NETS[network_of(name)](p, x)


def traced(name):
    """The inputs, the labels, the parameters' shapes and the forward pass as a jaxpr."""
    x, y = batch(name)
    if WORKLOADS[name].tokens:
        x = x.astype("int32")
    elif network_of(name) != "transformer":
        x = np.moveaxis(x, 1, -1)
    shapes = []

    def note(shape):
        shapes.append(shape)
        return jnp.zeros(shape)

    return x, y.astype("int32"), shapes, jax.make_jaxpr(functools.partial(forward, name, note))(x)


def hardware(_):
    """The platform that JAX uses, and the name of its device."""
    return jax.default_backend(), jax.devices()[0].device_kind


def flops(_, name):
    """Those of a step's matrix products and convolutions. Training costs three forward passes."""

    def multiplications(jaxpr):
        total = 0
        for equation in jaxpr.eqns:
            kind, given = equation.primitive.name, equation.params
            size = math.prod(equation.outvars[0].aval.shape)
            if kind == "dot_general":
                summed = given["dimension_numbers"][0][0]
                total += size * math.prod(equation.invars[0].aval.shape[i] for i in summed)
            elif kind == "conv_general_dilated":
                taps = math.prod(equation.invars[1].aval.shape[:-1])
                total += size * taps // math.prod(given["lhs_dilation"])
            elif kind == "scan":
                total += given["length"] * multiplications(given["jaxpr"])
        return total

    return 2 * multiplications(traced(name)[-1]) * (3 if WORKLOADS[name].trains else 1)


def build(name):
    """A function that takes one step. The name "peak" is one large matrix product."""
    random = np.random.default_rng(0)
    if name == "peak":
        matrix, square = jnp.asarray(random.standard_normal((2048, 2048))), jax.jit(jnp.matmul)
        return lambda: square(matrix, matrix).block_until_ready().size
    x, y, shapes, _ = traced(name)
    x, y = jax.device_put((x, y))
    weights = [
        jnp.asarray(random.normal(0, (len(s) > 1) * math.prod(s[:-1]) ** -0.5, s).astype("float32"))
        for s in shapes
    ]

    @jax.jit
    def scores(weights, x):
        remaining = iter(weights)
        return forward(name, lambda shape: next(remaining), x)

    if not WORKLOADS[name].trains:
        return lambda: np.asarray(scores(weights, x))

    def loss(weights, x, y):
        return -jnp.take_along_axis(jax.nn.log_softmax(scores(weights, x)), y[..., None], -1).mean()

    @functools.partial(jax.jit, donate_argnums=0)
    def update(state, x, y):
        value, gradients = jax.value_and_grad(loss)(state[0], x, y)
        momenta = jax.tree.map(lambda m, g: 0.9 * m - 0.01 * g, state[1], gradients)
        return (jax.tree.map(jnp.add, state[0], momenta), momenta), value

    state = weights, [jnp.asarray(np.zeros(shape, "float32")) for shape in shapes]

    def step():
        nonlocal state
        state, value = update(state, x, y)
        return float(value)

    return step
