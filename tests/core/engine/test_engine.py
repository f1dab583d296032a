"""When the engine compiles, what it keeps alive, and how it survives errors and interrupts."""

import gc
import itertools
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, np
from gluonish._core.engine import program, queue, variants
from gluonish._core.engine.policy import Tier
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.dispatch import invoke
from gluonish.gluon import nn
from tests.support import in_tier, python


class Training:
    def __init__(self, hybridize=False, width=8, optimizer="sgd"):
        self.net = nn.HybridSequential()
        self.net.add(nn.Dense(width, "tanh", in_units=4), nn.Dense(1, in_units=width))
        self.net.initialize(mx.init.Xavier())
        self.net.hybridize(hybridize)
        self.trainer = gluon.Trainer(self.net.collect_params(), optimizer, {"learning_rate": 0.05})
        self.x = np.array(onp.random.default_rng(0).normal(size=(16, 4)))
        self.y = np.array(self.x.asnumpy()[:, :1])

    def step(self, rows=16, read_early=False):
        with autograd.record():
            loss = ((self.net(self.x[:rows]) - self.y[:rows]) ** 2).mean()
        if read_early:
            loss.item()
        loss.backward()
        self.trainer.step(1)
        return loss

    def run(self, steps, **options):
        return [self.step(**options).item() for _ in range(steps)]


@pytest.fixture(params=[False, True], ids=["imperative", "hybridized"])
def training(request, impatient):
    mx.engine.clear_cache()
    return Training(request.param)


def test_a_steady_step_is_one_program_and_a_new_rate_compiles_nothing(training, counted):
    training.run(5)
    for counter in ("compiles", "fused_runs", "stepwise_runs"):
        counted(counter)
    for rate in (0.1, 0.01, 1):
        training.trainer.set_learning_rate(rate)
        training.step()
    assert [counted(c) for c in ("compiles", "fused_runs", "stepwise_runs")] == [0, 3, 0]


def test_memory_stays_flat_and_compiling_stops_over_ten_thousand_steps(training, counted):
    def census():
        gc.collect()
        return len(gc.get_objects()), len(jax.live_arrays())

    training.run(100)
    objects, arrays = census()
    counted()
    for _ in range(10_000):
        training.step()
    training.run(1)
    after = census()
    assert counted() == 0
    assert after[0] - objects < 200
    assert after[1] - arrays < 5


def test_a_step_makes_no_reference_cycles(training):
    training.run(5)
    gc.collect()
    gc.disable()
    try:
        # A late compilation makes cycles once; a step that made any would do so in every round.
        assert any(training.run(20) and gc.collect() == 0 for _ in range(4))
    finally:
        gc.enable()


def test_a_loop_that_never_reads_stays_bounded():
    x, most = np.zeros(3), 0
    for _ in range(3 * queue.MAX_PENDING):
        x = x + 1
        most = max(most, mx.engine.stats()["pending"])
    assert most <= queue.MAX_PENDING
    assert x.tolist() == [3 * queue.MAX_PENDING] * 3


@pytest.mark.parametrize("maker", ["NumPy", "XLA", "another thread"])
def test_unread_results_keep_only_a_few_inputs_alive(maker, monkeypatch):
    monkeypatch.setattr(queue, "MAX_HOARDED", 16 << 10)

    def batch():
        x = np.array(jax.numpy.ones(1024)) if maker == "XLA" else np.array(onp.ones(1024))
        batches.add(x._value)
        return x

    total, batches = np.zeros(()), weakref.WeakSet()
    total.wait_to_read()  # the queue starts anew, with the smaller limit
    with ThreadPoolExecutor(1) as pool:
        for _ in range(100):
            x = pool.submit(batch).result() if maker == "another thread" else batch()
            total = total + (x * 2).sum()
            assert len(batches) < 16
    assert total.item() == 100 * 2048


def test_inputs_that_live_anyway_do_not_cut_a_program(monkeypatch, counted):
    monkeypatch.setattr(queue, "MAX_HOARDED", 16 << 10)
    kept = [np.array(onp.ones(1024)) for _ in range(50)]
    np.zeros(()).wait_to_read()
    counted("stepwise_runs")
    assert sum(kept).sum().item() == 50 * 1024
    assert counted("stepwise_runs") == 1


def test_unread_work_is_done_in_order_so_that_its_temporaries_are_freed():
    average, x = np.zeros(1 << 15), np.array(onp.ones(1 << 15))
    for _ in range(60):
        average = x * 0.5 + average * 0.5
    tracemalloc.start()
    try:
        assert average[0].item() == 1
        assert tracemalloc.get_traced_memory()[1] < 20 * 4 * x.size
    finally:
        tracemalloc.stop()


def test_an_evaluation_loop_that_never_reads_is_cut_into_equal_programs(training):
    total = np.zeros(())
    for _ in range(50):
        total = total + training.net(training.x).sum()
        assert mx.engine.stats()["pending"] < 10


def test_small_work_that_runs_once_compiles_nothing(counted):
    for size in range(2, 30):
        x = np.arange(size * 3).reshape(size, 3)
        assert np.tanh(x[1:] * 0).sum(axis=0).tolist() == [0, 0, 0]
    assert counted() == 0


def test_a_sliding_window_and_changing_numbers_share_one_program(counted):
    data = np.array(onp.arange(400.0).reshape(200, 2))
    sums = [(np.exp(data[i : i + 4] * 0) * i + data[i]).sum().item() for i in range(100)]
    assert sums == [8 * i + 4 * (4 * i + 1) for i in range(100)]
    assert counted() <= 1


def test_an_early_read_changes_no_number_and_reruns_no_forward_pass():
    runs = []

    @jax.custom_jvp
    def counting(x):
        return jax.pure_callback(lambda x: runs.append(1) or x, x, x)

    counting.defjvp(lambda primals, tangents: (counting(*primals), *tangents))
    noisy = Op("counting", counting)

    class Counted(gluon.HybridBlock):
        def forward(self, x):
            return np.sin(invoke(noisy, x * x))

    net, x = Counted(), np.array([1.0, 2.0])
    net.hybridize()
    x.attach_grad()
    for step, read_early in enumerate([True, False] * 4, 1):
        with autograd.record():
            y = net(x)
        if read_early:
            y.wait_to_read()
        y.backward()
        onp.testing.assert_allclose(x.grad.asnumpy(), [2, 4] * onp.cos([1, 4]), rtol=1e-5)
        assert len(runs) == step


@pytest.mark.parametrize("options", [{"read_early": True}, {"rows": 5}])
def test_every_tier_gives_the_reference_losses(training, options):
    mx.random.seed(0)
    with mx.engine.naive():
        reference = Training()
        expected = reference.run(6) + reference.run(6, **options)
    assert training.run(6) + training.run(6, **options) == pytest.approx(expected, rel=1e-4)


def test_a_seeded_program_repeats_exactly():
    def losses():
        mx.engine.clear_cache()
        mx.random.seed(3)
        return Training(optimizer="adam").run(6)

    assert losses() == losses()


def test_copies_keep_their_value_while_data_follows_the_updates(training):
    weight = training.net[0].weight
    training.run(5)
    following, row = weight.data(), weight.data()[1]
    before = following.asnumpy()
    kept = [following.copy(), following.asjax(), following * 1, following[::2], following.asnumpy()]
    training.run(3)
    for copy, expected in zip(kept, [before] * 3 + [before[::2], before], strict=True):
        onp.testing.assert_array_equal(onp.asarray(copy), expected)
    assert following is weight.data()
    assert not onp.allclose(following.asnumpy(), before)
    onp.testing.assert_array_equal(row.asnumpy(), following.asnumpy()[1])


def test_parameters_are_updated_in_place(training):
    training.run(5)
    address = lambda: training.net[0].weight.data()._value.data.unsafe_buffer_pointer()  # noqa: E731
    before = address()
    training.run(1)
    assert address() == before


def test_arrays_do_not_alias_numpy_memory():
    source = onp.ones(4096, "float32")
    x = np.array(source)
    source[:] = 2
    x.asnumpy()[:] = 3
    assert x.sum().item() == 4096


def test_backward_uses_the_values_that_the_forward_pass_saw():
    x = np.array([3.0])
    x.attach_grad()
    with autograd.record():
        y = x * x
    x[:] = 10
    y.backward()
    assert x.grad.item() == 6


def test_a_recorded_branch_that_leads_to_no_head_cannot_poison_the_gradient():
    x = np.array([0.0])
    x.attach_grad()
    for _ in range(4):
        with autograd.record():
            unused, y = np.log(x), x * 2
        y.backward()
        assert (x.grad.item(), unused.item()) == (2, -onp.inf)


def test_a_released_result_is_a_constant_even_within_one_program():
    x = np.array([2.0])
    x.attach_grad()
    with autograd.record():
        h = x * x
        h.backward()
        y = h * x
    y.backward()
    assert x.grad.item() == 4


def test_a_failed_program_marks_only_what_depends_on_the_failure():
    def fail(x):
        raise ArithmeticError("the sensor is unplugged")

    failing = Op("failing", lambda x: jax.pure_callback(fail, x, x))
    x = np.ones(2)
    bad, good = invoke(failing, x) + 1, x + 1
    assert good.tolist() == [2, 2]
    for read in (bad.asnumpy, bad.wait_to_read, lambda: (bad * 2).asnumpy()):
        with pytest.raises(mx.MXNetError, match="the sensor is unplugged"):
            read()
    bad[:] = 7
    assert bad.tolist() == [7, 7]


def test_an_operator_without_a_derivative_fails_only_the_gradient():
    opaque = Op("opaque", lambda x: jax.pure_callback(lambda x: x, x, x), keeps_residuals=True)
    x = np.ones(2)
    x.attach_grad()
    for read_early in (False, True):
        with autograd.record():
            y = invoke(opaque, x)
        if read_early:
            y.wait_to_read()
        y.backward()
        with pytest.raises(mx.MXNetError, match="JVP"):
            x.grad.asnumpy()
        assert y.tolist() == [1, 1]


def test_training_goes_on_after_an_error_in_the_forward_pass(training):
    training.run(4)
    with pytest.raises(mx.MXNetError), autograd.record():
        training.net(training.x) + np.ones((3, 3))
    assert not autograd.is_recording()
    mx.random.seed(0)
    assert training.run(3) == pytest.approx(Training().run(7)[4:], rel=1e-4)


def test_training_goes_on_after_ctrl_c_at_any_point_of_a_step(training):
    def interrupted_step(at):
        events = itertools.count()

        def strike(frame, event, _):
            # Where CPython looks for signals. No Python code is safe in __enter__ and __exit__.
            is_scope = {"__enter__", "__exit__"} & {
                frame.f_code.co_name,
                frame.f_back.f_code.co_name,
            }
            is_ours = "gluonish" in frame.f_code.co_filename
            if event in ("call", "c_return") and is_ours and not is_scope and next(events) == at:
                raise KeyboardInterrupt

        sys.setprofile(strike)
        try:
            training.step()
        except KeyboardInterrupt:
            return True
        finally:
            sys.setprofile(None)
        return False

    first = training.run(5)[0]
    for at in itertools.count(0, 3):
        if not interrupted_step(at):
            break
        losses = training.run(2)
        assert losses[-1] < first, f"after an interrupt at event {at}"
    assert at > 100


def test_threads_record_on_their_own_and_share_arrays():
    shared = np.arange(3) + 1  # still pending in this thread's queue
    results = {}

    def work(scale):
        x = np.ones(3)
        x.attach_grad()
        for _ in range(30):
            with autograd.record():
                y = (x * shared * scale).sum()
            y.backward()
        results[scale] = x.grad

    threads = [threading.Thread(target=work, args=(scale,)) for scale in range(4)]
    with autograd.pause(train_mode=True):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert {k: x.tolist() for k, x in results.items()} == {k: [k, 2 * k, 3 * k] for k in range(4)}


def test_ever_changing_shapes_draw_one_warning_that_names_them(monkeypatch):
    monkeypatch.setattr(variants, "_COMPILES_BEFORE_WARNING", 3)
    monkeypatch.setattr(variants.Variants, "warned", False)
    net = nn.Dense(1, in_units=2)
    net.initialize()
    net.hybridize()
    warns = pytest.warns(mx.engine.RecompilationWarning, match=r"from \(2, 2\) to \(3, 2\)")
    with in_tier(Tier.XLA), warns as caught:
        for rows in range(1, 6):
            net(np.array(onp.ones((rows, 2)))).wait_to_read()
    assert len(caught) == 1


def test_the_cache_of_programs_is_bounded(monkeypatch):
    monkeypatch.setattr(program, "_MAX_PROGRAMS", 5)
    for size in range(1, 20):
        np.ones(size).wait_to_read()
    assert mx.engine.stats()["programs"] <= 5


def test_import_starts_no_backend_and_no_setting_ever_changes():
    done = python("""
import jax, jax._src.xla_bridge as bridge
before = dict(jax.config.values)
import gluonish as mx
from gluonish import gluon
assert (mx.np.ones(3, dtype='float64') * 2).tolist() == [2, 2, 2]
assert not bridge.backends_are_initialized()
mx.num_gpus()
assert all(jax.config.values[name] == value for name, value in before.items())
""")
    assert done.returncode == 0, done.stderr


def test_the_environment_chooses_the_engine_and_the_dialect():
    code = "import gluonish as mx; x = mx.np.ones(2) + 1\n"
    code += "print(mx.engine.stats()['pending'], mx.get_dialect())"
    assert python(code, MXNET_ENGINE_TYPE="NaiveEngine", GLUONISH_DIALECT="1.9").stdout == "0 1.9\n"
    assert "'NaiveEngine'" in python(code, MXNET_ENGINE_TYPE="Naive").stderr


def test_gradients_follow_arrays_between_physical_devices():
    done = python(
        """
import gluonish as mx
x = mx.np.array([1.0, 2.0]); x.attach_grad()
for _ in range(5):
    with mx.autograd.record():
        y = (x * x).to_device(mx.cpu(1)) * 3
    y.backward()
    assert (y.device, x.grad.tolist(), x.grad.device) == (mx.cpu(1), [6, 12], mx.cpu(0))
assert {d.id for d in y.asjax().devices()} == {1}
""",
        XLA_FLAGS="--xla_force_host_platform_device_count=2",
    )
    assert done.returncode == 0, done.stderr
