"""The emulator notices the faults that it is there to find, and counts the work that it does."""

import shutil
import subprocess
import sys
from pathlib import Path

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
        "logits.cuh",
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


def kernel_of(cupy, body):
    """Compiles a kernel as the launcher does. `out` and `size` come from a struct of two words."""
    source = f"""
        #include "threads.cuh"
        struct Words {{ int64 out, size; }};
        KERNEL tried(Words given) {{
          float* out = reinterpret_cast<float*>(given.out);
          {body}
        }}"""
    options = (f"-I{compiler.SOURCES}", "-DBLOCK_THREADS=64")
    module = cupy.cuda.Module()
    module.load(cupy.cuda.compiler.compile_using_nvrtc(source, options, None, "tried.cu")[0])
    return module.get_function("tried")


def run(cupy, body, size=64):
    out = cupy.empty(size, np.float32)
    words = np.array([out.data.ptr, size], np.int64).view("V16")
    kernel_of(cupy, body)((2,), (64,), (words,))
    return out.get()


@pytest.mark.parametrize("size", [64, 100_000], ids=["plain", "optimised"])
def test_a_kernel_takes_a_struct_and_shares_memory(cupy, size):
    body = """
        __shared__ float roots[64];
        roots[threadIdx.x] = sqrt(float(threadIdx.x)) + erfinv(0.0);
        __syncthreads();
        FOR_EACH_THREAD(at, given.size) out[at] = roots[63 - at % 64];"""
    want = np.sqrt(63 - np.arange(size, dtype=np.float32) % 64)
    np.testing.assert_array_equal(run(cupy, body, size), want)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("out[given.size] = 0;", "a write outside an array"),
        ("out[-1] = 0;", "a write outside an array"),
        ("out[1LL << 44] = 0;", "an illegal address"),
        ("*reinterpret_cast<double*>(out + 1) = 0;", "a misaligned access"),
        ("__shared__ float row[8]; out[0] = row[threadIdx.x];", "outside a local or shared array"),
        ("if (threadIdx.x) __syncthreads();", "others never reach"),
    ],
)
def test_a_faulty_kernel_is_an_error_and_the_next_one_runs(cupy, emulator, body, words):
    with pytest.raises(RuntimeError, match=f"in tried: .*{words}"):
        run(cupy, body)
    assert cupy.ones(700).sum().item() == 700


def test_a_struct_of_another_size_is_refused(cupy, emulator):
    with pytest.raises(AssertionError, match=r"tried takes Words.* 24 bytes, not 16"):
        kernel_of(cupy, "")((1,), (64,), (np.zeros(1, "V24"),))


def test_unwritten_memory_holds_nan(cupy, emulator):
    cupy.zeros(64, np.float32)  # A memory pool would hand this block out again.
    assert np.isnan(run(cupy, "")).all()


def test_a_race_gives_another_result_on_the_next_launch(cupy, emulator):
    assert {run(cupy, "out[0] = thread_number();")[0] for _ in range(2)} == {0, 127}


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint8", "uint64"])
@pytest.mark.parametrize("size", [3, 200_000], ids=["plain", "optimised"])
def test_integer_division_does_not_trap(cupy, dtype, size):
    divide = cupy.ElementwiseKernel("T a, T b", "T c", "c = a / b")
    lowest = np.iinfo(dtype).min
    a, b = (cupy.asarray(np.resize(x, size).astype(dtype)) for x in ([7, lowest, 7], [2, -1, 0]))
    assert divide(a, b).get()[:2].tolist() == [3, lowest]


def test_launches_waits_and_uploads_are_counted(cupy, emulator):
    with emulator.counting() as whole:
        x = cupy.asarray(np.arange(4, dtype=np.float32))
        with emulator.counting() as part:
            total = (x + x).sum()
        assert (total.item(), total.item(), x.get()[1]) == (12, 12, 1)
        cupy.cuda.get_current_stream().synchronize()
        cupy.cuda.Device().synchronize()
    assert part == emulator.Counts(launches=["cupy_add__float32_float32_float32", "cupy_sum"])
    assert whole == emulator.Counts(launches=part.launches, waits=5, uploads=1)


@pytest.mark.parametrize("dtype", ["float16", "complex128"])
def test_a_product_is_counted_with_its_types(cupy, emulator, dtype):
    a, b = np.arange(6).reshape(2, 3).astype(dtype), np.arange(12).reshape(4, 3).astype(dtype)
    with emulator.counting() as counts:
        product = cupy.asarray(a) @ cupy.asarray(b).T
    np.testing.assert_array_equal(product.get(), a @ b.T, strict=True)
    (call,) = counts.library_calls
    assert (call.operands, call.compute) == ((dtype,) * 3, np.result_type(dtype, "f4").name)


@pytest.mark.parametrize(("leading", "words"), [(2, "INVALID_VALUE"), (4, "inside an array")])
def test_a_wrong_leading_dimension_is_refused(cupy, emulator, leading, words):
    x, one = cupy.empty((3, 3), np.float32), np.ones(1, np.float32)
    scale, matrix = one.ctypes.data, x.data.ptr
    operands = scale, matrix, leading, matrix, 3, scale, matrix, 3
    with pytest.raises(RuntimeError, match=words):
        cupy.cuda.cublas.sgemm(cupy.cuda.Device().cublas_handle, 0, 0, 3, 3, 3, *operands)


def test_a_library_that_is_not_emulated_says_so(cupy, emulator):
    with pytest.raises(emulator.MissingLibraryError, match=r"cusolver\.dpotrf"):
        cupy.linalg.cholesky(cupy.asarray(np.eye(2)))


def test_nothing_imports_cupy_before_a_test_asks_for_it(emulator):
    code = "import sys, tests.conftest, dask.array; assert 'cupy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])
