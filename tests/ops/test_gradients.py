"""Every gradient rule and `_bp` op against finite differences, on its record's float64 samples."""

import itertools
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

import sdops
from sdops.core.errors import SingularMatrixError, UnsupportedError
from sdops.registry.catalog import find_op
from sdops.registry.dispatch import unpack
from tests.ops.case import Call
from tests.ops.cases import ALL_CASES
from tests.ops.test_cases import about, each, execute, samples

pytestmark = pytest.mark.slow
# The ops that have no gradient rule, apart from `_bp` ops. All others must have one.
WITHOUT_RULES = """
    Assert Where adjust_hue adjust_saturation angle argamax argamin argmax argmin argsort as_string
    assign_variable bessel_i0 bessel_i0e bessel_i1 bessel_i1e bessel_j0 bessel_j1 bessel_k0
    bessel_k0e bessel_k1 bessel_k1e bessel_y0 bessel_y1 betainc bincount bitcast
    bits_hamming_distance bitwise_and bitwise_or bitwise_xor boolean_and boolean_not boolean_or
    boolean_xor broadcast_dynamic_shape broadcastgradientargs cbow cell_contains check_among
    combined_non_max_suppression compare_and_bitpack compat_sparse_to_dense compat_string_split
    complex concat_offsets conj conv_weights_grad create crop_and_resize ctc_beam_search
    ctc_greedy_decode cyclic_rshift_bits cyclic_shift_bits dawsn decode_base64 decode_csv
    decode_image decode_raw dequantize_nbits dilation2d draw_bounding_boxes encode_base64 encode_raw
    eq_scalar equals evaluate_reduction_shape expint eye fake_quant_with_min_max_vars fft
    fresnel_cos fresnel_sin get_seed greater greater_equal gt_scalar gte_scalar hashcode histogram
    histogram_fixed_width hsv_to_rgb ifft imag in_top_k integer_conv integer_matmul
    invert_permutation irfft is_finite is_inf is_nan is_non_decreasing is_numeric_tensor
    is_strictly_increasing is_variable_set keyed_multinomial less less_equal listdiff lookup lstsq
    lt_scalar lte_scalar mergemaxindex neq_scalar non_max_suppression non_max_suppression_overlaps
    noop not_equals parse_example philox_bits philox_integers philox_normal philox_uniform polygamma
    population_count print_variable projective_transform quantize quantize_and_dequantize
    ragged_product ragged_range ragged_split ragged_splits ragged_to_dense ragged_to_sparse
    random_bernoulli random_beta_grad random_binomial random_gamma_grad random_geometric
    random_integers random_multinomial random_multinomial_counts random_negative_binomial
    random_student_t random_truncated_normal random_weibull rank real reduce_all reduce_any
    reduce_join regex_full_match regex_replace regex_tokens rfft rgb_to_hsv roi_align roi_max_pool
    rshift_bits sample_tokens scatter_update searchsorted segment_argmax segment_argmin
    sequence_mask set_seed shape_of shapes_of shift_bits size size_at skipgram
    soft_non_max_suppression softmax_ce_grad softmax_cross_entropy_loss_with_logits_grad
    sparse_fill_empty_rows sparse_reorder sparse_reshape
    sparse_softmax_cross_entropy_loss_with_logits_grad spence split_string string_argsort
    string_format string_hash string_join string_length string_lower string_ngrams string_strip
    string_to_number string_upper substring to_int32 to_int64 to_uint32 to_uint64 toggle_bits
    tree_ensemble tri unicode_decode unicode_encode unique unique_with_counts unravel_index
    unsorted_segment_argmax unsorted_segment_argmin unsorted_segment_join zeta
"""
BACKWARD_SUFFIXES = ("_bp", "_loss_grad")
BP_OPS_WITH_RULES = {"realdiv_bp", "reduce_mean_bp", "reduce_sum_bp"}
# The float inputs that an op's rule gives no gradient for. All others must have one.
WITHOUT_GRADIENT = {
    "igamma": {"a"},
    "igammac": {"a"},
    "matmul_nbits": {"scales", "zero_points", "levels"},
    "resize": {"scales", "region"},
    "scale_and_translate": {"scales", "translation"},
}
STEP = 1e-7
# Beyond these, a step is lost in rounding or a sample is there to test speed.
LARGEST_VALUE, LARGEST_SIZE = 1e3, 10_000


def has_rule(name):
    """A composite `_bp` op counts only if it is listed: the `_bp` ops it calls may have no rule."""
    op = find_op(name)
    if op.composition and name.endswith(BACKWARD_SUFFIXES):
        return name in BP_OPS_WITH_RULES
    # A composite op always has a rule, even if it gives no floats to apply it to.
    return op.gradient_rule is not None and not (op.composition and name in WITHOUT_RULES.split())


WITH_RULES = [case for case in ALL_CASES if has_rule(case.op)]


def is_float(value):
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def values_of(call):
    return [*call.inputs, *call.arguments.values()]


def replacing(call, changes):
    values = [changes.get(at, value) for at, value in enumerate(values_of(call))]
    count = len(call.inputs)
    return Call(*values[:count], **dict(zip(call.arguments, values[count:], strict=True)))


def smooth_point(op, call, varied, rng):
    """The call moved off ties and kinks, and into the op's domain. None if it is too extreme."""
    floats = list(filter(is_float, values_of(call)))
    if not all(x.size <= LARGEST_SIZE and (abs(x) < LARGEST_VALUE).all() for x in floats):
        return None
    values = values_of(call)
    nudged = {at: values[at] + rng.uniform(1e-3, 1e-2, values[at].shape) for at in varied}
    for into_domain in (np.asarray, lambda x: abs(x) / 4, lambda x: abs(x) + 1):
        point = replacing(call, {at: np.asarray(into_domain(x)) for at, x in nudged.items()})
        try:
            if all((abs(y) < np.float64(1e12)).all() for y in filter(is_float, execute(op, point))):
                return point
        except sdops.SdopsError:
            continue
    return None


def assert_is_the_gradient(gradient, function, call, position, upstream, rng):
    """`function` takes a call and gives its outputs. Returns whether that said anything."""
    x = values_of(call)[position]
    assert (gradient.shape, gradient.dtype) == (x.shape, x.dtype)
    step = rng.normal(size=x.shape) * STEP
    above, below = (
        list(filter(is_float, function(replacing(call, {position: np.asarray(x + sign * step)}))))
        for sign in (1, -1)
    )
    rows = list(zip(above, below, upstream, strict=True))
    change = sum(np.sum((high - low) / 2 * weights) for high, low, weights in rows)
    rounding = 2e-15 * sum(np.sum((abs(y) + 1) * abs(weights)) for y, _, weights in rows)
    allowed = 1e-6 * np.sum(abs(gradient * step)) + rounding
    assert abs(change - np.sum(gradient * step)) <= allowed, f"input {position}"
    return x.size > 0


def differentiated(op, call, varied, shape_of):
    """The op's graph, with its arrays as inputs, and what to feed it."""
    builder, feeds, tensors = sdops.GraphBuilder(), {}, {}
    for at, value in enumerate(values_of(call)):
        if isinstance(value, np.ndarray) and (shape_of or at in varied):
            feeds[f"x{at}"] = value
            shape = shape_of(value) if shape_of else value.shape
            tensors[at] = builder.input(f"x{at}", shape, value.dtype)
    symbolic = replacing(call, tensors)
    outputs = unpack(builder.op(op, *symbolic.inputs, **symbolic.arguments))
    return builder.build(), [y for y in outputs if y.dtype.kind == "f"], feeds


def name_at(op, call, position):
    """Returns the name of the input that is at this position of `values_of(call)`."""
    if position >= len(call.inputs):
        return list(call.arguments)[position - len(call.inputs)]
    names = [each.name for each in sdops.describe(op).inputs if not each.keyword_only]
    return names[min(position, len(names) - 1)]


def backward_graph(op, call, graph, outputs, varied, **options):
    """Returns the gradient graph, and the positions of the varied inputs that have a gradient.

    Asking for the gradient of an input in WITHOUT_GRADIENT must be an error.
    """
    lacking = [at for at in varied if name_at(op, call, at) in WITHOUT_GRADIENT.get(op, ())]
    for at in lacking:
        with pytest.raises(UnsupportedError, match=rf"no gradient rule for input \d+ of {op},"):
            sdops.grad(graph, outputs, [f"x{at}"], **options)
    covered = [at for at in varied if at not in lacking]
    return sdops.grad(graph, outputs, [f"x{at}" for at in covered], **options), covered


def is_double(array):
    return array.dtype == np.float64


def test_only_the_listed_ops_lack_a_rule():
    """The tests below take the ops that have a rule, so they would not miss one that lost it."""
    every, with_rules = ({case.op for case in cases} for cases in (ALL_CASES, WITH_RULES))
    backward = {op for op in every if op.endswith(BACKWARD_SUFFIXES)}
    assert every - with_rules == set(WITHOUT_RULES.split()) | (backward - BP_OPS_WITH_RULES)


@each(WITH_RULES)
@pytest.mark.parametrize(
    "shape_of",
    [None, lambda x: (None,) * x.ndim, lambda x: None],
    ids=["known", "unknown sizes", "unknown rank"],
)
def test_the_rule_matches_finite_differences(case, shape_of):
    """Some samples are too extreme to difference, but every float64 input needs one that is not."""
    rng, offered, checked = np.random.default_rng(0), set(), set()
    for call in filter(case.is_differentiable, samples(case, "float64")):
        varied = [
            at for at, value in enumerate(values_of(call)) if is_float(value) and is_double(value)
        ]
        offered.update(name_at(case.op, call, at) for at in varied)
        point = smooth_point(case.op, call, varied, rng) if varied else None
        results = list(filter(is_float, execute(case.op, point))) if point else []
        if not results or not (case.differenced or all(map(is_double, results))):
            continue
        function = case.differenced(point) if case.differenced else partial(execute, case.op)
        if function is None:
            continue
        with about(point):
            graph, outputs, feeds = differentiated(case.op, point, varied, shape_of)
            upstream = {
                f"dy{at}": rng.normal(size=y.shape).astype(y.dtype) for at, y in enumerate(results)
            }
            backward, covered = backward_graph(
                case.op, point, graph, outputs, varied, upstream=upstream
            )
            found = backward.run(feeds | upstream)
            for at in covered:
                gradient = found[f"grad/x{at}"]
                if assert_is_the_gradient(gradient, function, point, at, upstream.values(), rng):
                    checked.add(name_at(case.op, point, at))
    assert checked
    assert checked == offered - WITHOUT_GRADIENT.get(case.op, set())


@each(WITH_RULES)
def test_the_rule_keeps_a_narrow_dtype(case):
    """And it takes every sample, the empty and the extreme too."""
    checked = 0
    narrow = "float16" if "float16" in case.dtype_names() else "float32"
    for call in filter(case.is_differentiable, samples(case, narrow)):
        floats = [at for at, value in enumerate(values_of(call)) if is_float(value)]
        # What divides by a singular matrix has no gradient there.
        with about(call), suppress(SingularMatrixError):
            graph, outputs, feeds = differentiated(case.op, call, floats, None)
            if floats and outputs:
                backward, covered = backward_graph(case.op, call, graph, outputs, floats)
                found = backward.run(feeds)
                for at in covered:
                    assert sdops.Spec.of(found[f"grad/x{at}"]) == sdops.Spec.of(feeds[f"x{at}"])
                    checked += 1
    assert checked


def first_outputs(op, count, call):
    return execute(op, call)[:count]


def split_upstream(op, call):
    """The forward call, and the upstream gradients: the inputs with "grad" in their names."""
    names = [each.name for each in sdops.describe(op).inputs if not each.keyword_only]
    pairs = list(itertools.zip_longest(names[: len(call.inputs)], call.inputs, fillvalue=names[-1]))
    arguments = dict(call.arguments)
    upstream = [value for name, value in pairs if "grad" in name]
    upstream += [arguments.pop("grad")] if "grad" in arguments else []
    forward = Call(*(value for name, value in pairs if "grad" not in name), **arguments)
    positions = [at for at, (name, _) in enumerate(pairs) if "grad" not in name]
    return forward, upstream, positions


@each([case for case in ALL_CASES if case.gradient_of])
def test_the_bp_op_matches_finite_differences(case):
    """Its float outputs are the gradients of the first float inputs of the forward op.

    Forward outputs without an upstream gradient are summed if it takes none, and else left out.
    """
    rng, checked = np.random.default_rng(0), 0
    for call in samples(case, "float64"):
        forward, upstream, positions = split_upstream(case.op, call)
        floats = [at for at, value in enumerate(forward.inputs) if is_float(value)]
        count = len(list(filter(is_float, execute(case.op, call))))
        varied = [at for at in floats[:count] if is_double(forward.inputs[at])]
        point = smooth_point(case.gradient_of, forward, varied, rng)
        if point is None or not all((abs(each) < LARGEST_VALUE).all() for each in upstream):
            continue
        results = execute(case.gradient_of, point)[: len(upstream) or 1]
        if not all(map(is_double, results)):
            continue
        pairs = zip(upstream or map(np.ones_like, results), results, strict=True)
        weights = [each.reshape(y.shape) for each, y in pairs]
        with about(call):
            moved = replacing(call, {positions[at]: point.inputs[at] for at in varied})
            gradients = dict(zip(floats, filter(is_float, execute(case.op, moved)), strict=False))

            function = partial(first_outputs, case.gradient_of, len(weights))
            for at in varied:
                checked += assert_is_the_gradient(gradients[at], function, point, at, weights, rng)
    assert checked
