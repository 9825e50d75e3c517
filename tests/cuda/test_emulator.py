"""The emulator notices the faults that it is there to find."""

import shutil

import numpy as np
import pytest

import sdops
from sdops.helpers.cuda import compiler, launch
from tests.cuda import test_matrices, test_samplers, test_segments

# A file, a text in it, what to put in its place, and a test that must then fail.
FAULTS = {
    "an index off by one": (
        "philox.cuh",
        "return block * Size - skipped;",
        "return block * Size - skipped + 1;",
        lambda: test_samplers.test_any_offset_and_size(0, 37),
        "not equal",
    ),
    "a grid stride that is too long": (
        "gamma.cuh",
        "pair += thread_count();",
        "pair += thread_count() + 1;",
        lambda: test_samplers.assert_platforms_agree("random_gamma", [50_000], 2.5, seed=1),
        "not equal",
    ),
    "a write past the end": (
        "types.cuh",
        "if (start + at >= 0 && start + at < size) array",
        "if (start + at >= 0) array",
        lambda: test_samplers.test_any_offset_and_size(0, 37),
        "a write outside an array",
    ),
    "a misaligned access": (
        "types.cuh",
        " && uint64(array + start) % alignof(Pack) == 0",
        "",
        lambda: test_samplers.test_any_offset_and_size(1, 37),
        "a misaligned access",
    ),
    "a wrong row of partial states": (
        "segment_reduce.cu",
        "partials + 2 * number * problem.width",
        "partials + number * problem.width",
        lambda: test_segments.test_values_and_gradients_match_the_cpu("sum", True, 12, "skewed"),
        "Not equal",
    ),
    "a missing barrier": (
        "matrix_rows.cuh",
        "void write(VALUE* out) const {\n    __syncwarp();",
        "void write(VALUE* out) const {",
        lambda: test_matrices.test_values(4, "float32"),
        "Not equal",
    ),
    "a shuffle that some lanes skip": (
        "multinomial.cu",
        "peak = across_lanes(peak, higher);\n    if (lane() == 0) tile_peaks",
        "if (lane() == 0) peak = across_lanes(peak, higher);\n    if (lane() == 0) tile_peaks",
        lambda: test_samplers.test_each_multinomial_search("float32", 255, 1),
        "others never reach",
    ),
    "a parameter of another type": (
        "direct.cu",
        "Real mean, Real stddev",
        "Real mean, int32 stddev",
        lambda: test_samplers.test_any_offset_and_size(0, 37),
        "draw_normal takes int",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_fails_a_test(emulator, monkeypatch, tmp_path, fault, internal_errors):
    file, right, wrong, test, words = FAULTS[fault]
    test()
    sources = shutil.copytree(compiler.SOURCES, tmp_path / "kernels")
    text = (sources / file).read_text()
    assert text.count(right) == 1
    (sources / file).write_text(text.replace(right, wrong))
    monkeypatch.setattr(compiler, "SOURCES", sources)
    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(launch, "_load", launch._load.__wrapped__)
    with pytest.raises((AssertionError, sdops.SdopsError), match=words):
        test()
    internal_errors.clear()


@pytest.mark.parametrize(
    "misuse",
    [
        lambda xp, x: np.asarray(x),
        lambda xp, x: x + np.ones(3),
        lambda xp, x: xp.concatenate([x, np.ones(3)]),
        lambda xp, x: xp.sum(x, where=x > 0),
        lambda xp, x: x.max(initial=0),
        lambda xp, x: xp.add(x, x, where=x > 0),
        lambda xp, x: xp.add.at(x, [0, 0], 1),
        lambda xp, x: xp.busday_count,
        lambda xp, x: x.flags.writeable,
    ],
)
def test_the_stand_in_refuses_what_cupy_would_or_could_not_repeat(emulator, misuse):
    with pytest.raises((TypeError, AttributeError)):
        misuse(emulator, emulator.ones(3))
