from unittest.mock import patch

import numpy as np

import sdops
from sdops.executor.steps import _replay_op_by_op
from sdops.helpers.common.staged.tracer import trace
from sdops.helpers.cpu import workload
from sdops.helpers.cpu.staged import primitives
from sdops.registry.catalog import shipped_ops_with
from sdops.registry.traits import Trait


class Sketch:
    """A builder that remembers its feeds. `sketch.add(x, y)` adds a node."""

    def __init__(self, dtype="float32", seed=0):
        self.builder, self.feeds, self.dtype = sdops.GraphBuilder(), {}, dtype
        self.rng = np.random.default_rng(seed)

    def random(self, *shape):
        return self.rng.normal(size=shape).astype(self.dtype)

    def feed(self, array):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = array
        return self.builder.input(name, array.shape, array.dtype)

    def input(self, *shape):
        return self.feed(self.random(*shape))

    def __getattr__(self, op):
        return lambda *inputs, **arguments: self.builder.op(op, *inputs, **arguments)

    def run(self, y, **options):
        return self.builder.build(y).run(self.feeds, **options)[y.name]

    def run_compiled(self, y):
        """Returns the value of y, from a run in which every op was part of a program."""
        profile = self.builder.build(y).profile(self.feeds)
        assert_all_compiled(profile.records)
        return profile.results[y.name]

    def checked(self, *outputs):
        """The records of a run, which must give what the nodes as written give."""
        graph = self.builder.build(outputs)
        profile, plain = graph.profile(self.feeds), run_portable(graph, self.feeds)
        for name, want in plain.items():
            assert_close(profile.results[name], want)
        return profile.records

    def ops(self, *outputs):
        return ["+".join(record.ops) for record in self.checked(*outputs)]


def input_dtypes(op, dtype):
    """Returns bool for each input of the op that only takes that, and `dtype` for the others."""
    inputs = sdops.describe(op).inputs
    return [np.dtype("bool" if list(each.dtypes) == ["bool"] else dtype) for each in inputs]


def fusable_ops(dtype="float32"):
    """Returns the names of the ops that kernels can compute on this dtype."""

    def is_fusable(op):
        dtypes = input_dtypes(op.name, dtype)
        allowed = op.op_def.inputs[-1].dtypes
        if allowed and dtypes[-1].name not in allowed:
            return False
        if op.name in ("quantize", "dequantize"):  # No one dtype suits all their inputs.
            return False
        named = {"dtype": dtype} if any(x.name == "dtype" for x in op.op_def.arguments) else {}
        specs = [sdops.Spec((), each) for each in dtypes]
        result = sdops.infer(op.name, *specs, **named)
        arguments = op.binder.bind(specs, named).arguments
        return trace(op, dtypes, result.dtype, arguments, primitives.exists) is not None

    return [op.name for op in shipped_ops_with(Trait.ELEMENTWISE) if is_fusable(op)]


def run_portable(graph, feeds):
    """Runs the nodes as written, with no pass and no staged kernel."""
    with patch.object(workload, "WORTH_COMPILING", np.inf):
        return graph.run(feeds, optimize=False)


def plans_of(graph):
    """Returns all the graph's plans, with those that go on from a size that depends on data."""
    endpoints = graph._session._endpoints.values()
    planners, plans = [each for x in endpoints for each in x.planners.values()], []
    while planners:
        for _, plan, rest in planners.pop().plans:
            plans.append(plan)
            planners += [rest] * (rest is not None)
    return plans


def is_compiled(record):
    """True if the record's ops ran in a program, and not by name or in a portable body."""
    return record.helper == "view" or record.helper.startswith("cpu.staged.")


def compiled_ops(records):
    return [op for record in records if is_compiled(record) for op in record.ops]


def assert_all_compiled(records):
    assert records
    assert [(each.ops, each.helper) for each in records if not is_compiled(each)] == []


def replayed_only_to_fail(*arguments):
    """A program that faults is run again op by op, which would hide a failed bounds check."""
    _replay_op_by_op(*arguments)
    raise AssertionError("a program faulted on sound inputs")


def assert_close(got, want):
    """To some rounding errors of the largest element."""
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want)
        return
    largest = np.abs(want[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=0, atol=32 * np.finfo(want.dtype).eps * largest)
