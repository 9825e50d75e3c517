"""The case records through both bridges. `--all-bridged-ops` takes every op, not a sample."""

import numpy as np
import pytest

import sdops
from tests.bridges.records import check_record, chosen_cases, is_float


def pytest_generate_tests(metafunc):
    metafunc.parametrize("case", chosen_cases(metafunc.config), ids=lambda case: case.op)


class TorchBridge:
    def __init__(self, torch):
        self.torch, self.execute = torch, sdops.torch.execute

    def tensors(self, arrays):
        from sdops.torch.tensors import to_tensor

        return {at: to_tensor(x.copy()) for at, x in arrays.items()}

    def arrays(self, tensors):
        from sdops.torch.tensors import to_array

        return list(map(to_array, tensors))

    def run(self, function, arrays):
        return self.arrays(function(self.tensors(arrays)))

    def compiled(self, function, arrays):
        """Traces as the compiler does, on symbolic sizes, and checks the shapes that it found."""
        from torch.fx.experimental.proxy_tensor import make_fx

        tensors = self.tensors(arrays)
        graph = make_fx(lambda given: function(given), tracing_mode="symbolic")(tensors)
        results = graph(tensors)
        for node, y in zip(graph.graph.output_node().args[0], results, strict=True):
            fake = node.meta["val"]
            assert (tuple(map(int, fake.shape)), fake.dtype) == (y.shape, y.dtype)
        return self.arrays(results)

    def mapped(self, function, arrays):
        return self.arrays(self.torch.vmap(function)(self.tensors(arrays)))

    def gradients(self, function, arrays, varied, upstream):
        tensors = self.tensors(arrays)
        leaves = [tensors[at].requires_grad_() for at in varied]
        outputs = [y for y in function(tensors) if y.is_floating_point()]
        weights = list(self.tensors(dict(enumerate(upstream))).values())
        return self.arrays(self.torch.autograd.grad(outputs, leaves, weights))


class JaxBridge:
    def __init__(self, jax):
        self.jax, self.execute = jax, sdops.jax.execute

    def run(self, function, arrays):
        return list(map(np.asarray, function(self.jax.device_put(arrays))))

    def compiled(self, function, arrays):
        return self.run(self.jax.jit(function), arrays)

    def mapped(self, function, arrays):
        return self.run(self.jax.jit(self.jax.vmap(function)), arrays)

    def gradients(self, function, arrays, varied, upstream):
        def floats(leaves):
            results = function(arrays | dict(zip(varied, leaves, strict=True)))
            return [y for y in results if is_float(np.empty(0, y.dtype))]

        _, pull_back = self.jax.vjp(floats, [arrays[at] for at in varied])
        # Only the backward pass is compiled, since a float may decide a size in the forward one.
        return list(map(np.asarray, self.jax.jit(pull_back)(upstream)[0]))


@pytest.fixture
def count(request):
    """About how many of a record's samples to take."""
    return 3 if request.config.option.all_bridged_ops else 1


def test_through_pytorch(case, torch, count):
    check_record(case, TorchBridge(torch), count)


def test_through_jax(case, jax, count):
    with jax.enable_x64():
        check_record(case, JaxBridge(jax), count)
