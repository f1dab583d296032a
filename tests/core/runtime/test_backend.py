"""Starting XLA where an accelerator's backend is chosen, or fails. A CPU client stands in for it."""

import pytest

from tests.support import python

PLUGIN = """if True:
    from jax._src import xla_bridge
    def start():
        {}
    xla_bridge.register_backend_factory("{}", start, priority=400, fail_quietly=False)
    import jax, gluonish as mx
"""
WORKING, FAILING = "return xla_bridge.make_cpu_client()", "raise OSError('the driver is too old')"


@pytest.mark.parametrize("own_code", ["", "jax.devices()"])
def test_the_cpu_is_there_when_only_an_accelerator_is_chosen(own_code):
    code = f"    {own_code}\n    print(mx.np.ones(2).asjax().sum(), mx.num_tpus())"
    assert python(PLUGIN.format(WORKING, "tpu") + code, JAX_PLATFORMS="tpu").stdout == "2.0 1\n"


def test_the_cpu_is_there_when_the_chosen_gpu_is_not():
    code = "import gluonish as mx; print(mx.np.ones(2).asjax().sum())"
    assert python(code, JAX_PLATFORMS="cuda").stdout == "2.0\n"


@pytest.mark.parametrize("chosen", ["", "rocm"])
def test_the_cause_of_a_failure_is_kept(chosen):
    code = """
    import pytest
    from gluonish._cli import main
    for attempt in (mx.num_gpus, mx.num_gpus, lambda: mx.np.ones(1, device=mx.gpu())):
        with pytest.raises(mx.MXNetError, match="the driver is too old"):
            attempt()
    assert mx.np.ones(2).asjax().sum() == 2 and mx.num_tpus() == 0
    assert main(["doctor"]) == 1
    """
    report = python(PLUGIN.format(FAILING, "rocm") + code, JAX_PLATFORMS=chosen).stdout
    assert "cpu(0): cpu, works" in report and "No CPU" not in report
    assert "the driver is too old" in report.partition("No GPU")[2]
