"""`sdops.torch.execute` under each of PyTorch's transforms, against PyTorch's own ops."""

import numpy as np
import pytest

import sdops
from benchmarks import graph_attention
from sdops import SdopsError
from tests.bridges import user_ops

# PyTorch's compiler and forward mode use parts of PyTorch that it has deprecated.
pytestmark = pytest.mark.filterwarnings(r"ignore:`torch\.jit\.script.*` is deprecated")


@pytest.fixture
def execute(torch):
    torch.manual_seed(0)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # Its idle threads spin, which is slow beside other tests.
    yield sdops.torch.execute
    torch.set_num_threads(threads)
    torch.compiler.reset()


@pytest.fixture
def close(torch):
    return torch.testing.assert_close


@pytest.fixture
def compile_(torch):
    """Compiles a function without generating code, and counts the graphs in `compile_.graphs`."""
    from torch._dynamo.backends.debugging import aot_eager

    def backend(graph, inputs):
        compile_.graphs += 1
        return aot_eager(graph, inputs)

    def compile_(function, **options):
        return torch.compile(function, backend=backend, fullgraph=True, **options)

    compile_.graphs = 0
    return compile_


def with_gradients(torch, function, *inputs):
    """The result, and the gradients of a weighted sum of it."""
    inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
    y = function(*inputs)
    weights = torch.arange(y.numel()).cos().reshape(y.shape).to(y.dtype)
    return y, *torch.autograd.grad(y, [x for x in inputs if x.requires_grad], weights)


def test_values_and_gradients_agree_with_pytorch(torch, execute, close):
    x, w, ids = torch.randn(6, 4), torch.randn(4, 4), torch.tensor([2, 0, 2, 1, 0, 2])
    functional = torch.nn.functional
    for ours, theirs in [
        (lambda x, w: execute("matmul", x, w, transpose_b=True), lambda x, w: x @ w.T),
        (lambda x, w: execute("softmax", x * w[0], axis=0), lambda x, w: (x * w[0]).softmax(0)),
        (lambda x, w: execute("top_k", x @ w, 2)[0], lambda x, w: (x @ w).topk(2)[0]),
        (lambda x, w: execute("split", x @ w, 1, count=2)[1], lambda x, w: (x @ w)[:, 2:]),
        (lambda x, w: execute("concat", x, w, axis=0), lambda x, w: torch.cat([x, w])),
        (
            lambda x, w: execute("layer_norm", x, w[0], w[1], epsilon=1e-5),
            lambda x, w: functional.layer_norm(x, [4], w[0], w[1]),
        ),
        (
            lambda x, w: execute("unsorted_segment_sum", x @ w, ids, 3),
            lambda x, w: torch.zeros(3, 4).index_add(0, ids, x @ w),
        ),
    ]:
        close(with_gradients(torch, ours, x, w), with_gradients(torch, theirs, x, w))


def test_a_graph_attention_step_agrees_with_pytorch(execute):
    assert len(graph_attention.measure("PyTorch", 300, 2, 3, rounds=1)) == 3


def test_a_large_gradient_is_compiled_and_agrees(torch, execute, close):
    from sdops.bridging import compiled

    before = compiled._session.cache_info().misses
    for rows in (2**16, 2**16 + 3):
        inputs = torch.randn(rows, 1), torch.randn(rows, 32)
        ours = with_gradients(torch, lambda *x: execute("multiply", *x), *inputs)
        close(ours, with_gradients(torch, torch.mul, *inputs))
    assert compiled._session.cache_info().misses == before + 1
    x = torch.randn(2**21)
    ours = with_gradients(torch, lambda x: execute("bridged_mean_square", x), x)
    close(ours, with_gradients(torch, lambda x: x * x / len(x), x), rtol=1e-6, atol=0)


@pytest.mark.parametrize("op", ["exp", "bridged_power"])
def test_second_and_forward_derivatives(torch, execute, op):
    def function(x, w):
        return execute(op, execute("matmul", x, w))

    inputs = [torch.randn(n, 2, dtype=torch.float64, requires_grad=True) for n in (3, 2)]
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, inputs)


def test_the_transforms_of_torch_func(torch, execute, close, compile_):
    func, x, w = torch.func, torch.randn(5, 3), torch.randn(3, 3)

    def ours(w, x):
        return execute("reduce_sum", execute("sin", execute("multiply", w, x)))

    def theirs(w, x):
        return (w * x).sin().sum()

    def per_sample(f):
        return func.vmap(func.grad(f), (None, 0))

    for transform in (func.grad, func.jacrev, func.jacfwd, func.hessian):
        close(transform(ours)(w, x[0]), transform(theirs)(w, x[0]))
    close(per_sample(ours)(w, x), per_sample(theirs)(w, x))
    close(compile_(per_sample(ours))(w, x), per_sample(theirs)(w, x))
    close(func.vjp(ours, w, x[0])[1](torch.tensor(1.0))[0], func.grad(theirs)(w, x[0]))


def test_vmap_takes_any_axis_and_calls_a_batchable_op_once(torch, execute, close):
    from sdops.registry.dispatch import record_helpers

    x, ids = torch.randn(4, 3, 5), torch.tensor([1, 0, 1, 1])
    with record_helpers() as calls:
        found = torch.vmap(lambda x: execute("softmax", x, axis=0), 2, 2)(x)
    close(found, x.softmax(0))
    assert len(calls) == 1
    sums = torch.vmap(lambda x: execute("unsorted_segment_sum", x, ids, 2), 1, 1)
    close(sums(x), torch.zeros(2, 3, 5).index_add(0, ids, x))
    assert sums(x[:, :0]).shape == (2, 0, 5)


def test_one_graph_serves_every_size(torch, execute, close, compile_):
    def ours(x, ids, rate):
        sums = execute("unsorted_segment_sum", x, ids, len(x) // 2 + 1)
        both = execute("concat", execute("lrelu", sums, alpha=rate), x, axis=0)
        return execute("reshape", execute("bridged_power", both), [both.shape[0] * 2, -1])

    def theirs(x, ids, rate):
        sums = torch.zeros(len(x) // 2 + 1, 4).index_add(0, ids, x)
        return (torch.cat([torch.nn.functional.leaky_relu(sums, rate), x]) ** 3).reshape(-1, 2)

    compiled, counts = compile_(ours, dynamic=True), set()
    for rows in (7, 10, 13):
        inputs = torch.randn(rows, 4), torch.arange(rows) % 3
        found, expected = (
            with_gradients(torch, lambda *x, f=f: f(*x, 0.2), *inputs) for f in (compiled, theirs)
        )
        close(found, expected)
        counts.add(compile_.graphs)
    assert len(counts) == 1


def test_a_shape_function_s_comparisons_become_guards(torch, execute, close, compile_):
    compiled = compile_(lambda x: execute("strided_slice", x, [0], [6], [1]) * 2, dynamic=True)
    for size in (9, 4, 5, 12):
        close(compiled(torch.arange(size)), torch.arange(size)[:6] * 2)


def test_inductor_keeps_the_draws_apart_and_the_gradient_right(torch, execute):
    @torch.compile(fullgraph=True)
    def twice(x):
        return execute("dropout", x, keep_prob=0.5), execute("dropout", x, keep_prob=0.5)

    x = torch.ones(200, requires_grad=True)
    results = [*twice(x), *twice(x)]
    assert len({tuple(y.tolist()) for y in results}) == 4
    assert torch.equal(torch.autograd.grad(results[0].sum(), x)[0], results[0])


def test_an_exported_program_runs_and_has_gradients(torch, execute, close):
    class Model(torch.nn.Module):
        def forward(self, x):
            return execute("softmax", execute("add", x, np.arange(3, dtype="float32")))

    x = torch.randn(2, 3)
    exported = torch.export.export(Model(), (x,)).module()
    expected = with_gradients(torch, lambda x: (x + torch.arange(3)).softmax(-1), x)
    close(with_gradients(torch, exported, x), expected)


def test_an_operand_that_decides_a_size(torch, execute, compile_):
    x, ids = torch.ones(3), torch.tensor([0, 0, 2])
    assert execute("segment_sum", x, ids).tolist() == [2, 0, 1]
    assert compile_(lambda x: execute("segment_sum", x, [0, 0, 2]))(x).tolist() == [2, 0, 1]
    assert torch.func.grad(lambda x: execute("segment_mean", x, ids).sum())(x)[0] == 0.5
    message = "segment_sum: the size of the result depends on the values of 'ids', which is traced"
    with pytest.raises(Exception, match=message.replace("'", r"\\?'")):
        compile_(lambda *given: execute("segment_sum", *given))(x, ids)
    with pytest.raises(SdopsError, match=message):
        torch.vmap(lambda ids: execute("segment_sum", x, ids))(ids[None])


@pytest.mark.parametrize("op", ["dropout", "bridged_two_masks"])
def test_an_unseeded_op_draws_afresh_and_once_for_both_directions(torch, execute, compile_, op):
    def drop(x):
        return execute(op, x, **({"keep_prob": 0.5} if op == "dropout" else {}))

    def checkpointed(x):
        return torch.utils.checkpoint.checkpoint(drop, x, use_reentrant=False)

    x, seen = torch.ones(200, requires_grad=True), []
    for function in (drop, checkpointed, compile_(drop)) * 2:
        seen.append(function(x))
        assert torch.equal(torch.autograd.grad(seen[-1].sum(), x)[0], seen[-1])
    seen += torch.vmap(drop, randomness="different")(torch.ones(2, 200))
    assert len({tuple(y.tolist()) for y in seen}) == 8
    assert torch.equal(*torch.vmap(drop, randomness="same")(torch.ones(2, 200)))
    with pytest.raises(SdopsError, match="randomness"):
        torch.vmap(drop)(torch.ones(2, 200))
    assert torch.equal(*torch.func.grad(lambda x: ((y := drop(x)).sum(), y), has_aux=True)(x))
    torch.manual_seed(0)
    assert torch.equal(drop(x), seen[0])


def test_a_seed_may_be_traced(torch, execute, compile_):
    def draw(seed):
        return execute("random_gamma", [5], 2.0, seed=seed)

    compiled = compile_(draw, dynamic=True)
    for seed in (7, 8, 2**40):
        expected = sdops.execute("random_gamma", [5], 2.0, seed=seed).tolist()
        assert draw(seed).tolist() == compiled(seed).tolist() == expected
        assert compiled(torch.tensor(seed)).tolist() == expected
        assert torch.vmap(draw)(torch.tensor([1, seed]))[1].tolist() == expected
    assert compile_.graphs == 2
    assert draw(2**64 - 1).tolist() == draw(torch.tensor(-1)).tolist()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "bool", "complex64"])
def test_tensors_pass_without_a_copy(torch, execute, dtype):
    x = torch.arange(12).reshape(3, 4).to(getattr(torch, dtype)).T
    y = execute("bridged_copy", x)
    assert [x.data_ptr(), y.data_ptr()] == user_ops.ADDRESSES
    assert y.dtype == x.dtype and torch.equal(x, y)


def test_results_are_new_and_may_be_changed_in_place(torch, execute):
    x = torch.ones(1, 3, requires_grad=True)
    for y in (execute("identity", x), execute("reverse", x, axes=[0])):
        assert torch.autograd.grad(y.mul_(2).sum(), x)[0].tolist() == [[2, 2, 2]]
    assert x.tolist() == [[1, 1, 1]]


def test_pytorch_s_own_dtypes_shapes_and_devices(torch, execute):
    x = torch.ones(2, 3, dtype=torch.bfloat16, requires_grad=True)
    y = execute("cast", execute("multiply", x, 1.5), dtype=torch.float64)
    assert (y.dtype, torch.autograd.grad(y.sum(), x)[0].dtype) == (torch.float64, torch.bfloat16)
    assert execute("reshape", x, x.T.shape).shape == (3, 2)
    assert execute("real", torch.tensor(2j).conj() * 1j).item() == 2
    meta = execute("matmul", x.to("meta"), x.T.to("meta"))
    assert meta.is_meta and meta.shape == (2, 2)
    assert execute("random_normal", [2**20], device="meta").is_meta


def test_a_numbered_call(torch, execute, close, compile_):
    def ours(mask, x, y):
        return execute("bridged_power", execute("select", mask, x, y, i_args=[]), t_args=[2])

    inputs = torch.tensor([0, 3, 0]), torch.randn(3), torch.tensor([1, 2, 3])
    expected = with_gradients(torch, lambda mask, x, y: torch.where(mask != 0, x, y) ** 2, *inputs)
    for function in (ours, compile_(ours, dynamic=True)):
        close(with_gradients(torch, function, *inputs), expected)
    # The number of results is a size, which must therefore stop being dynamic.
    unstack = compile_(lambda x: execute("unstack", x, i_args=[0]), dynamic=True)
    close(unstack(inputs[1]), inputs[1].unbind())


def test_bad_input(torch, execute):
    x = torch.ones(3, requires_grad=True)
    for message, call in {
        "^unknown op 'sofmax'": lambda: execute("sofmax", x),
        "^add: x and y must have one dtype": lambda: execute("add", x, x.double()),
        "^gather: indices must be": lambda: execute("gather", x, torch.tensor([3])),
        "^abs: a tensor must be dense": lambda: execute("abs", x.to_sparse()),
        "float8_e5m2 is not supported": lambda: execute("abs", x.to(torch.float8_e5m2)),
        "^abs: out is not taken": lambda: execute("abs", x, out=x),
        "^abs: 'gpu' is not a device": lambda: execute("abs", x, device="gpu"),
        "^lrelu: argument 'alpha' is traced or needs a": lambda: execute("lrelu", x, alpha=x[0]),
        "a list may hold only constant numbers": lambda: execute("abs", [x[0], 1.0]),
        "'seed': expected one integer": lambda: execute("dropout", x, keep_prob=0.5, seed=x[0]),
        "only ops on arrays": lambda: execute("unstack_list", x, axis=0),
        "^get_seed: it is stateful": lambda: execute("get_seed", device="meta"),
        "no gradient rule for spence": lambda: execute("spence", x).sum().backward(),
        "^the forward-mode derivative of tanh: there is no gradient rule for tanh_bp": lambda: (
            torch.func.jvp(lambda x: execute("tanh", x), (x,), (x,))
        ),
        "the rule's gradient": lambda: execute("bridged_wrong_rule", x).sum().backward(),
    }.items():
        with pytest.raises(SdopsError, match=message):
            call()


def test_the_example_learns(execute):
    from examples import attention_in_pytorch

    losses, accuracy = attention_in_pytorch.train()
    assert losses[-1] < losses[0] / 5
    assert accuracy >= 0.9


def test_strings_and_narrow_dtypes_are_refused(torch):
    for op, named in (("cast", {"dtype": "float8_e4m3fn"}), ("as_string", {})):
        with pytest.raises(sdops.SdopsError, match="arrays cannot pass a bridge"):
            sdops.torch.execute(op, torch.ones(2), **named)
