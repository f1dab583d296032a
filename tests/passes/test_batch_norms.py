"""BatchNorm on its kernels against the plain operator: values, statistics and gradients."""

import pytest

from gluonish import autograd, np, npx
from tests.passes.support import check

ACTIVATIONS = {"none": lambda x: x, "relu": npx.relu, "clip": lambda x: np.clip(x, 0, 0.5)}


@pytest.mark.parametrize(
    ("shape", "mode", "activation", "has_residual"),
    [
        ((9, 20), "training", "relu", False),
        ((9, 20), "training", "none", True),
        ((2, 5, 3, 8), "training", "clip", True),
        ((2, 5, 3), "frozen", "relu", True),
        ((1, 20), "inference", "relu", False),
    ],
)
def test_it_takes_the_sum_and_the_activation_after_it(shape, mode, activation, has_residual):
    settings = {"axis": len(shape) - 1, "fix_gamma": False, "use_global_stats": mode == "frozen"}

    def function(x, residual, gamma, beta, mean, spread):
        y = npx.batch_norm(x, gamma, beta, mean, spread, eps=9, **settings)
        return ACTIVATIONS[activation](y + residual if has_residual else y)

    shapes = shape, shape, *[shape[-1:]] * 4
    graph = check(function, *shapes, uses="_batch_norm_on_cpu", recorded=mode != "inference")
    assert [x.op.name for x in graph.nodes if x.inputs] == ["_batch_norm_on_cpu"]


def test_one_that_reports_its_statistics_stays_plain():
    def function(x, gamma, mean, spread):
        return npx.batch_norm(x, gamma, gamma, mean, spread, output_mean_var=True)

    check(function, (6, 3), *[(3,)] * 3, uses="BatchNorm")


@pytest.mark.parametrize("is_frozen", [False, True])
def test_the_gradients_from_later_readers_of_its_input_are_added_in_its_kernel(is_frozen):
    def function(x, gamma, beta, mean, spread):
        x = npx.pooling(x, kernel=(2, 2))
        y, z = (
            npx.batch_norm(x, *pair, mean + 0, spread**2, eps=1, use_global_stats=is_frozen)
            for pair in ((gamma, beta), (beta, gamma))
        )
        with autograd.pause():
            constant = x * 2
        return np.concatenate([npx.relu(y), z, x, x * constant], axis=1)

    graph = check(function, (2, 9, 4, 5), *[(9,)] * 4, uses="_join_channels")
    assert sum(node.attrs.get("relays", False) for node in graph.nodes) == 2


@pytest.mark.parametrize(("groups", "scales"), [(None, 6), (2, 6), (2, 2)])
def test_instance_and_group_norms_keep_the_channels_last(groups, scales):
    def function(x, gamma, beta):
        x = npx.pooling(x, kernel=(2, 2))
        if groups is None:
            return npx.relu(npx.instance_norm(x, gamma, beta) + x)
        return npx.relu(npx.group_norm(x, gamma, beta, num_groups=groups)) * x

    graph = check(function, (3, 6, 4, 5), (scales,), (scales,), uses="_group_norm_on_cpu")
    assert [node.op.name for node in graph.nodes].count("_move_channels") == 2
