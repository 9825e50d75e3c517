"""Each trait that an op declares holds on the samples of its case."""

import numpy as np
import pytest

import sdops
from sdops.registry.catalog import find_op, shipped_ops_with
from sdops.registry.traits import Trait
from tests.ops.case import Call
from tests.ops.cases import ALL_CASES
from tests.ops.test_cases import about, assert_same, each, execute, samples

# Each check takes an op, a call and its outputs. It returns False if the call shows nothing.
CHECKS = {}
# The samples cannot show these. The tests of 16-bit plans, Dask and control flow rely on them.
UNSAMPLED = {Trait.DTYPE_SENSITIVE, Trait.WRITES_STATE, Trait.CONTROL_FLOW, Trait.BRANCH}
UNSAMPLED.add(Trait.STORAGE_DTYPES)  # The tests of each such dtype check this one.


def checks(trait):
    return lambda function: CHECKS.setdefault(trait, function)


def named_inputs(op, call):
    names = [each.name for each in op.op_def.inputs]
    return dict(zip(names, call.inputs, strict=False)) | call.arguments


def with_inputs(call, *first, **arguments):
    return Call(*first, *call.inputs[len(first) :], **call.arguments | arguments)


def has_arrays(call, count=None):
    return all(isinstance(x, np.ndarray) for x in call.inputs[:count])


@checks(Trait.MOVES)
def outputs_are_copies_or_padding(op, call, outputs):
    given = [np.ravel(x) for x in named_inputs(op, call).values() if x is not None]
    given += map(np.ravel, call.inputs)
    for y in outputs:
        known = np.concatenate([[0], *(x for x in given if x.dtype.kind in "biuf")]).astype(y.dtype)
        assert (np.isin(y, known) | (y != y)).all()


@checks(Trait.VIEW)
def the_body_gives_views(op, call, outputs):
    bound = op.binder.convert_inputs(op.binder.bind(call.inputs, call.arguments))
    specs = tuple(map(sdops.Spec.of, outputs))
    offered = {"xp": np, "result": specs[0] if op.output_count == 1 else specs}
    x = bound.inputs[0] = bound.inputs[0].copy()
    views = bound.apply(op.portable.function, **{name: offered[name] for name in op.portable.wants})
    for view in views if isinstance(views, list | tuple) else [views]:
        assert not (view.size and view.ndim) or np.shares_memory(view, x)


@checks(Trait.IDENTITY)
def outputs_are_the_inputs(op, call, outputs):
    if not has_arrays(call):
        return False
    assert_same(outputs, call.inputs)
    return True


@checks(Trait.NO_OP_IF_SAME_SPEC)
def an_output_of_the_same_spec_is_the_input(op, call, outputs):
    """Few samples keep their Spec, so the op is also applied to its own result."""
    (y,), shown = outputs, False
    neutral = {"tile": Call(y, np.ones(y.ndim, int)), "squeeze": Call(np.squeeze(y))}
    for each_call in (call, neutral.get(op.name, with_inputs(call, y))):
        x = each_call.inputs[0]
        try:
            (result,) = execute(op.name, each_call)
        except sdops.SdopsError:
            continue
        if has_arrays(each_call, 1) and (x.shape, x.dtype) == (result.shape, result.dtype):
            assert_same([result], [x])
            shown = True
    return shown


@checks(Trait.READS_ONLY_SHAPES)
def elements_do_not_matter(op, call, outputs):
    assert_same(execute(op.name, call.map(np.ones_like)), outputs)


@checks(Trait.CHANGES_PRECISION)
def it_is_a_cast(op, call, outputs):
    assert_same(execute("cast", call), outputs)


@checks(Trait.ELEMENTWISE)
def elements_are_independent(op, call, outputs):
    (y,) = outputs
    is_excepted = call.arguments.get(op.batching.unless) or any(
        x.ndim > y.ndim for x in call.arrays()
    )
    if is_excepted or not (y.size and call.arrays()):
        return False
    picks = np.random.default_rng(0).integers(y.size, size=7)
    picked = call.map(lambda x: np.broadcast_to(x, y.shape).ravel()[picks])
    assert_same(execute(op.name, picked), [y.ravel()[picks]], tolerance=1)
    return True


@checks(Trait.COMMUTATIVE)
def the_inputs_can_be_swapped(op, call, outputs):
    assert_same(execute(op.name, with_inputs(call, *call.inputs[::-1])), outputs)


@checks(Trait.REDUCTION)
def groups_of_zeros_give_zero(op, call, outputs):
    if not (has_arrays(call, 1) and call.inputs[0].size):
        return False
    (y,) = execute(op.name, with_inputs(call, np.zeros_like(call.inputs[0])))
    assert y.dtype == call.inputs[0].dtype
    assert (y <= 0).all()  # A window with nothing but padding has the lowest maximum.
    return True


@checks(Trait.SEGMENTED)
def it_takes_data_and_ids(op, call, outputs):
    data, ids = (np.shape(named_inputs(op, call)[name]) for name in ("data", "ids"))
    assert data[: len(ids)] == ids
    assert outputs[0].shape in (data, (*outputs[0].shape[:1], *data[len(ids) :]))


@checks(Trait.SHAPE_FROM_INPUT)
def the_shape_input_is_the_outputs(op, call, outputs):
    sizes = named_inputs(op, call).get("shape")
    if sizes is None or np.shape(sizes) != (outputs[0].ndim,):
        return False
    assert ((np.asarray(sizes) <= 0) | np.equal(sizes, outputs[0].shape)).all()
    return True


@checks(Trait.NO_OP_IN_INFERENCE)
def inference_gives_the_input(op, call, outputs):
    assert_same(execute(op.name, with_inputs(call, training=False)), call.inputs[:1])


@checks(Trait.RANDOM_MASK)
def the_seed_decides_the_mask(op, call, outputs):
    first, again, other = (execute(op.name, with_inputs(call, seed=seed)) for seed in (1, 1, 2))
    assert_same(again, first)
    return not np.array_equal(first[0], other[0], equal_nan=True)


@checks(Trait.RANDOM_BY_KEY)
def the_key_decides_the_draws(op, call, outputs):
    assert_same(execute(op.name, call), outputs)
    named = named_inputs(op, call)
    key = np.asarray(named["key"])
    (other,) = execute(op.name, Call(**named | {"key": key ^ key.dtype.type(1)}))
    return not np.array_equal(other, outputs[0], equal_nan=True)


@pytest.mark.parametrize(
    ("case", "trait"),
    [
        pytest.param(case, trait, id=f"{case.op}-{trait.name}")
        for case in ALL_CASES
        for trait in CHECKS
        if trait in find_op(case.op).traits
    ],
)
def test_the_trait_holds(case, trait):
    shown = []
    for call in samples(case):
        with about(call):
            shown.append(CHECKS[trait](find_op(case.op), call, execute(case.op, call)))
    assert any(result is not False for result in shown)


def test_every_trait_is_declared_and_checked():
    public = {trait for name, trait in Trait.__members__.items() if trait and name[0] != "_"}
    assert public == CHECKS.keys() | UNSAMPLED
    assert all(map(shipped_ops_with, public))
    assert all(op.binder.takes_graphs for op in shipped_ops_with(Trait.CONTROL_FLOW))
    assert all(op.stateful for op in shipped_ops_with(Trait.WRITES_STATE))


@each([case for case in ALL_CASES if find_op(case.op).canonical_name != case.op])
def test_a_special_case_gives_what_the_general_op_does(case):
    for call in samples(case):
        assert_same(execute(find_op(case.op).canonical_name, call), execute(case.op, call))
