"""Every op at each dtype that its schema allows, at its lowest rank, and with each size 1.

The variations start from the samples and from ONNX's node cases. A result must agree with ONNX
Runtime or with ONNX's reference evaluator, since each has gaps and faults at such edges.
"""

import random
from collections import defaultdict
from contextlib import suppress
from functools import cache
from itertools import chain, islice

import numpy as np
import onnx
import pytest
from onnx import helper

from sdops.core.errors import SdopsError
from sdops.importers.onnx.definitions import has_function_body
from sdops.importers.onnx.table import MAPPINGS
from tests.onnx_import import variations
from tests.onnx_import.exclusions import is_left_out
from tests.onnx_import.oracles import answers, by_onnxruntime, model_for
from tests.onnx_import.samples import SAMPLES, Sample
from tests.onnx_import.support import assert_close, node_cases, run_here
from tests.onnx_import.sweep_samples import SWEEP_SAMPLES
from tests.onnx_import.test_node_cases import SINGLE_OPS, arrays
from tests.onnx_import.variations import dtype_of

pytestmark = pytest.mark.slow

EXPANDED = {x.name for x in onnx.defs.get_all_schemas() if not x.domain and has_function_body(x)}
# The dtypes to try come from ONNX's schemas, so the ops that have none are left out.
# So are those that take only strings or a file's bytes.
ON_TEXT = {"ImageDecoder", "RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit"}
OPS = sorted({*filter(onnx.defs.has, MAPPINGS), *EXPANDED, "com.microsoft.Inverse"} - ON_TEXT)
# How many samples of each op have their shapes varied.
SAMPLES_PER_OP = 2


def sample_of(case):
    (node,), (feeds, _) = case.model.graph.node, arrays(case)
    inputs = tuple(feeds[name] if name else None for name in node.input)
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    opset = case.model.opset_import[0].version
    return Sample(node.op_type, opset, inputs, attributes, len(node.output), False)


@cache
def samples_by_op():
    cases = [node_cases()[name] for name in SINGLE_OPS]
    cases = [x for x in cases if len(x.model.graph.node) == 1 and all(x.model.graph.node[0].output)]
    found = defaultdict(list)
    for sample in (*SAMPLES, *map(sample_of, cases)):
        sizes = [x.size for x in sample.feeds().values()] or [1]
        if sizes[0] and max(sizes) < 5000:
            found[sample.op].append(sample)
    return found | SWEEP_SAMPLES


def runs_in_onnxruntime(sample):
    with suppress(Exception):
        return by_onnxruntime(sample) is not None
    return False


def describe(sample):
    inputs = [(dtype_of(x), np.shape(x)) for x in sample.feeds().values()]
    return f"{sample.op}-{sample.opset} {inputs} {sample.attributes}"


def assert_agrees(got, want, sample):
    """Where 16-bit floats take part, a result may be off by 4 roundings of its largest value."""
    arrays = [x for x in want if not isinstance(x, list)]
    present = set(map(dtype_of, (*sample.feeds().values(), *arrays)))
    rounding = 2**-8 if "bfloat16" in present else 2**-11 if "float16" in present else 0
    assert len(got) == len(want)
    for ours, theirs in zip(got, want, strict=True):
        magnitudes = abs(np.asarray(0 if isinstance(theirs, list) else theirs).astype(complex))
        largest = np.max(magnitudes, initial=0, where=np.isfinite(magnitudes))
        assert_close([ours], [theirs], atol=max(1e-5, 4 * rounding * largest))


class Sweep:
    """Runs variations of one op, and collects those that go wrong."""

    def __init__(self):
        self.faults = []
        self._is_valid = {}

    def check(self, sample, shape="exact", *, needs_onnxruntime=False):
        """Compare the node's results with the oracles'. Returns False if the node is invalid."""
        values = [np.asarray(x).tobytes() for x in sample.feeds().values()]
        key = shape, describe(sample), sample.node().SerializeToString(), *values
        if key not in self._is_valid:
            expected = answers(sample, needs_onnxruntime=needs_onnxruntime)
            first = None if is_left_out(sample) else next(expected, None)
            self._is_valid[key] = first is not None
            if first is not None and (
                fault := self._fault(sample, shape, chain([first], expected))
            ):
                self.faults.append(f"{describe(sample)}, {shape}: {fault}")
        return self._is_valid[key]

    def _fault(self, sample, shape, expected):
        """What is wrong with the node's results, or None if an oracle agrees with them."""
        try:
            got = run_here(model_for(sample, shape), sample.feeds())
        except (SdopsError, AssertionError) as error:
            return repr(error)
        differences = []
        for want in expected:
            try:
                return assert_agrees(got, want, sample)
            except AssertionError as error:
                shapes = [
                    [np.shape(x) for x in each if not isinstance(x, list)] for each in (got, want)
                ]
                differences.append(f"shapes {shapes} {' '.join(str(error).split())}")
        return differences[0]

    def first_valid(self, ways, **options):
        return next((each for each in ways if self.check(each, **options)), None)

    def vary_dtypes(self, samples):
        """Try each dtype on the first sample that can take it. Returns those that none can."""
        done, tried = set(), set()
        for sample in samples:
            for parameter, dtype, ways in variations.at_each_dtype(sample):
                tried.add((parameter, dtype))
                if (parameter, dtype) not in done and self.first_valid(ways):
                    done.add((parameter, dtype))
            if done == tried:
                break
        return tried - done

    def vary_shapes(self, sample):
        # The reference evaluator takes many invalid shapes, so ONNX Runtime decides where it can.
        options = {"needs_onnxruntime": runs_in_onnxruntime(sample)}
        for ways in variations.with_each_size_1(sample):
            self.first_valid(ways, **options)
        lowest = sample
        while lower := self.first_valid(variations.at_lower_rank(lowest), **options):
            lowest = lower
        self.check(lowest, "unranked")


def versions_of(op):
    """The opsets from 7 on in which the op changed, newest first."""
    schemas = onnx.defs.get_all_schemas_with_history()
    return sorted({max(x.since_version, 7) for x in schemas if x.name == op and not x.domain})[::-1]


def valid_in(opset, samples):
    moved = (each._replace(opset=opset) for each in samples)
    return (each for each in moved if next(answers(each), None) is not None)


def test_no_op_is_left_out():
    assert [op for op in OPS if not samples_by_op().get(op)] == []


@pytest.mark.parametrize("op", OPS)
def test_an_op_at_other_dtypes_and_shapes(op):
    sweep, samples = Sweep(), list(samples_by_op()[op])
    random.Random(0).shuffle(samples)
    samples.sort(key=lambda each: -len(each.feeds()) - each.outputs)  # The fullest come first.
    versions = versions_of(op) or [samples[0].opset]
    # An expanded op has another body in each version, while a mapping serves them all.
    for opset in versions[:1] if op in MAPPINGS else versions:
        valid = valid_in(opset, samples)
        first = next(valid, None)
        assert first is not None, f"no sample is valid in opset {opset}"
        assert sweep.vary_dtypes(chain([first], valid)) == set()
    valid = (each for each in samples if sweep.check(each, "unranked"))
    for sample in islice(valid, SAMPLES_PER_OP):
        sweep.vary_shapes(sample)
    assert sweep.faults == []


def test_attention_with_values_of_another_dtype():
    x = np.random.default_rng(0).standard_normal((1, 2, 3, 4), np.float32)
    sample = Sample("Attention", 23, (x, x, x.astype(np.float64)), {}, 1, True)
    assert_agrees(run_here(model_for(sample), sample.feeds()), next(answers(sample)), sample)
