"""`sdops.jax.execute` under each of JAX's transformations, against JAX's own ops."""

from functools import partial

import numpy as np
import pytest

import sdops
from benchmarks import graph_attention
from sdops import SdopsError
from tests.bridges import user_ops


@pytest.fixture
def execute(jax):
    return sdops.jax.execute


@pytest.fixture
def jnp(jax):
    return jax.numpy


@pytest.fixture
def close(jax):
    compare = partial(np.testing.assert_allclose, rtol=1e-5, atol=1e-5, strict=True)
    return lambda *trees: jax.tree.map(compare, *trees)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def test_values_and_gradients_agree_with_jax(jax, jnp, execute, close):
    ids = np.array([2, 0, 2, 1, 0, 2])

    def ours(x, w):
        y = execute("softmax", execute("matmul", x, w, transpose_b=True), axis=0)
        sums = execute("unsorted_segment_sum", execute("concat", y, x, axis=1), ids, 3)
        return jnp.cos(execute("top_k", sums, 5)[0]).sum()

    def theirs(x, w):
        sums = jax.ops.segment_sum(jnp.hstack([jax.nn.softmax(x @ w.T, 0), x]), ids, 3)
        return jnp.cos(jax.lax.top_k(sums, 5)[0]).sum()

    inputs, both = (normal(6, 4), normal(4, 4)), partial(jax.value_and_grad, argnums=(0, 1))
    expected = jax.jit(both(theirs))(*inputs)
    for function in (both(ours), jax.jit(both(ours)), both(jax.jit(jax.checkpoint(ours)))):
        close(function(*inputs), expected)


def test_a_graph_attention_step_agrees_with_jax(jax):
    assert len(graph_attention.measure("JAX, under jit", 300, 2, 3, rounds=1)) == 3


def test_higher_derivatives_forward_mode_and_batches(jax, jnp, execute, close):
    def ours(w, x):
        y = execute("bridged_power", execute("sin", execute("multiply", w, x)))
        return execute("reduce_sum", y)

    def theirs(w, x):
        return (jnp.sin(w * x) ** 3).sum()

    def everything(f, w, x):
        def scanned(w):
            return jax.lax.scan(lambda total, row: (total + f(w, row), None), 0.0, x)[0]

        per_sample = jax.vmap(jax.grad(f), (None, 1))(w, x.T)
        return jax.hessian(f)(w, x[0]), jax.jacfwd(f)(w, x[0]), per_sample, jax.grad(scanned)(w)

    inputs = normal(3, 3), normal(5, 3)
    close(*(jax.jit(partial(everything, f))(*inputs) for f in (ours, theirs)))


def test_transformations_may_be_given_python_numbers(jax, jnp, execute, close):
    def ours(x, y):
        return execute("sin", execute("multiply", x, y))

    def derivatives(f):
        mapped = jax.vmap(lambda y: jax.grad(f)(2.0, y))(jnp.arange(2.0))
        return jax.value_and_grad(f)(2.0, 3.0), jax.jvp(f, (2.0, 3.0), (1.0, 0.5)), mapped

    close(derivatives(ours), derivatives(lambda x, y: jnp.sin(x * y)))


def test_an_operand_that_decides_a_size(jax, jnp, execute):
    x, ids = jnp.ones(3), jnp.array([0, 0, 2])
    for given in (ids, np.array([0, 0, 2]), [0, 0, 2]):
        mean = partial(execute, "segment_mean", ids=given)
        assert mean(x).tolist() == jax.jit(mean)(x).tolist() == [1, 0, 1]
        assert jax.jit(jax.grad(lambda x, f=mean: f(x).sum()))(x).tolist() == [0.5, 0.5, 1]
    assert jax.jit(lambda: execute("unique", ids)[0])().tolist() == [0, 2]
    # Outside jit, a gradient's tracer has a value.
    assert jax.grad(lambda x: execute("segment_sum", x, execute("Where", x)[:, 0]).sum())(x)[0] == 1
    message = "^segment_sum: the size of the result depends on the values of 'ids', which is traced"
    with pytest.raises(SdopsError, match=message):
        jax.jit(partial(execute, "segment_sum"))(x, ids)
    with pytest.raises(SdopsError, match=message):
        jax.vmap(partial(execute, "segment_sum", x))(ids[None])
    with pytest.raises(SdopsError, match="values of 'num_segments', which"):
        jax.jit(partial(execute, "unsorted_segment_sum"))(x, ids, 3)


@pytest.mark.parametrize("op", ["dropout", "bridged_two_masks"])
def test_an_unseeded_op_draws_afresh_or_asks_for_a_seed(jax, jnp, execute, op):
    x, drop = jnp.ones(200), partial(execute, op, **({"keep_prob": 0.5} if op == "dropout" else {}))
    assert drop(x).tolist() != drop(x).tolist()
    y, pull_back = jax.vjp(drop, x)
    assert pull_back(x)[0].tolist() == y.tolist()
    for repeating in (
        jax.jit(drop),
        jax.jit(lambda _: drop(x)),
        jax.vmap(lambda _: drop(x)),
        jax.checkpoint(drop),
        partial(jax.lax.map, lambda _: drop(x)),
    ):
        with pytest.raises(SdopsError, match=f"^{op}: .* needs a seed"):
            repeating(x)
    seeded = jax.jit(
        lambda key: (drop(x, seed=key), jax.grad(lambda x: drop(x, seed=key).sum())(x))
    )
    y, gradient = seeded(jax.random.key(3))
    assert y.tolist() == gradient.tolist() != seeded(jax.random.key(4))[0].tolist()


def test_dropout_needs_no_seed_in_inference(jax, jnp, execute):
    drop = partial(execute, "dropout", keep_prob=0.5, training=False)
    assert jax.jit(jax.grad(lambda x: drop(x).sum()))(jnp.ones(2)).tolist() == [1, 1]


def test_a_seed_may_be_traced(jax, jnp, execute):
    def draw(seed):
        return execute("random_gamma", [5], 2.0, seed=seed)

    expected = sdops.execute("random_gamma", [5], 2.0, seed=7).tolist()
    for seed in (7, np.int64(7), jnp.uint32(7), jax.random.key(7), jax.random.PRNGKey(7)):
        assert draw(seed).tolist() == jax.jit(draw)(seed).tolist() == expected
    assert draw(-5).tolist() == jax.jit(draw)(-5).tolist() == draw(2**64 - 5).tolist()
    for kind in ("threefry2x32", "rbg"):
        keys = jax.random.split(jax.random.key(0, impl=kind), 3)
        assert len(np.unique(jax.vmap(draw)(keys))) == 15


def test_compiled_calls_keep_subnormals_and_leave_xla_as_it_was(jax, jnp, execute):
    def ours(x):
        y = execute("multiply", x, 2)
        return y, y * 3

    x = jnp.asarray(np.full(2, 2.0**-140, np.float32))
    doubled, tripled = map(np.asarray, jax.jit(ours)(x))
    assert doubled.tolist() == [2.0**-139] * 2
    assert tripled.tolist() == np.asarray(jax.jit(lambda y: y * 3)(doubled)).tolist()


def test_the_default_mode_of_32_bits(jax, jnp, execute):
    x, ids = jnp.array([1.0, 3.0, 2.0]), jnp.array([2, 3, 4])
    for wrap in (lambda f: f, jax.jit):
        found = wrap(partial(execute, "argmax"))(x)
        assert (found.dtype, found) == (np.int32, 1)
        y, pull_back = jax.vjp(wrap(lambda x: execute("bridged_wide", x, ids)), x)
        assert (y.dtype, y.tolist(), pull_back(x)[0].tolist()) == (np.float32, [2, 9, 8], [2, 9, 8])
    assert execute("add", x, np.ones(3)).dtype == np.float32
    assert execute("floordiv", np.array([2**40]), ids[:1] ** 20).tolist() == [2**20]
    with pytest.raises(SdopsError, match="does not fit int32; enable jax_enable_x64"):
        execute("add", 2**40, 1)
    with jax.enable_x64():
        assert execute("add", 2**40, 1) == 2**40 + 1


def test_a_traced_python_number_takes_the_dtype_that_it_meets(jax, jnp, execute):
    y = jax.jit(partial(execute, "multiply"))(jnp.ones(2, jnp.bfloat16), 1.5)
    assert (y.dtype, y.tolist()) == (jnp.bfloat16, [1.5, 1.5])
    assert execute("cast", y, dtype=jnp.float16).dtype == np.float16


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "bool", "complex64"])
def test_arrays_pass_without_a_copy(jax, jnp, execute, dtype):
    x, copy = jnp.arange(2**13).astype(dtype), partial(execute, "bridged_copy")
    for function in (copy, jax.jit(copy)):
        y = function(x).block_until_ready()
        assert [x.unsafe_buffer_pointer(), y.unsafe_buffer_pointer()] == user_ops.ADDRESSES
        np.testing.assert_array_equal(y, x, strict=True)


def test_under_shard_map_a_result_varies_as_its_operands_do(jax, jnp, execute):
    mesh, split = jax.sharding.Mesh(jax.devices()[:1], ["i"]), jax.P("i")

    def loss(w, x):
        y = execute("multiply", w, x)
        assert jax.typeof(y) == jax.typeof(w * x)
        return jax.lax.psum(y.sum(), "i")

    mapped = jax.shard_map(loss, mesh=mesh, in_specs=(jax.P(), split), out_specs=jax.P())
    assert jax.jit(jax.grad(mapped))(jnp.ones(2), jnp.array([2.0, 3.0])).tolist() == [2, 3]


def test_a_numbered_call(jax, jnp, execute):
    def ours(x, mask):
        chosen = execute("select", mask, x, jnp.array([1, 2, 3]), i_args=[])
        return execute("bridged_power", chosen, t_args=[2]).sum()

    for wrap in (lambda f: f, jax.jit):
        total, gradient = wrap(jax.value_and_grad(ours))(jnp.full(3, 5.0), jnp.array([0, 3, 0]))
        assert (total, gradient.tolist()) == (35, [0, 10, 0])


def test_bad_input(jax, jnp, execute):
    x, key = jnp.ones(3), jax.random.key(0)

    def gradient(op):
        return jax.jit(jax.grad(lambda x: execute(op, x).sum()))(x)

    for message, call in {
        "^unknown op 'sofmax'": lambda: execute("sofmax", x),
        "^add: .*broadcast": lambda: jax.jit(partial(execute, "add"))(x, x[:2]),
        "^gather: indices must be": lambda: execute("gather", x, jnp.array([3])),
        "^abs: .*key<fry>": lambda: execute("abs", key),
        "^abs: device is not taken": lambda: execute("abs", x, device="cpu"),
        "argument 'alpha' is traced": lambda: jax.jit(partial(execute, "lrelu"))(x, alpha=0.1),
        "'seed': expected one integer": lambda: execute("dropout", x, keep_prob=0.5, seed=x),
        "expected one key": lambda: execute("dropout", x, keep_prob=0.5, seed=key[None]),
        "only ops on arrays": lambda: execute("unstack_list", x, axis=0),
        "^get_seed: it is stateful": jax.jit(lambda: execute("get_seed")),
        "no gradient rule for spence": lambda: gradient("spence"),
        "the rule's gradient": lambda: gradient("bridged_wrong_rule"),
    }.items():
        with pytest.raises(SdopsError, match=message):
            call()
    with pytest.raises(jax.errors.JaxRuntimeError, match="gather: indices must be"):
        jax.jit(partial(execute, "gather"))(x, jnp.array([3])).block_until_ready()


@pytest.mark.parametrize("is_traced", [False, True])
def test_strings_and_narrow_dtypes_are_refused(jax, is_traced):
    """XLA packs int4 in its buffers, so compiled code would read the wrong elements."""
    x = jax.numpy.arange(4.0)
    for op, given, named in (
        ("cast", x, {"dtype": "int4"}),
        ("cast", x.astype("int4"), {"dtype": "int32"}),
        ("as_string", x, {}),
    ):
        call = partial(sdops.jax.execute, op, **named)
        with pytest.raises(sdops.SdopsError, match=r"(int4|string) arrays cannot pass a bridge"):
            (jax.jit(call) if is_traced else call)(given)
