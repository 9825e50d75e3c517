"""Choosing the device, moving arrays, running graphs, and failing cleanly."""

import subprocess
import sys

import numpy as np
import pytest

import sdops
from examples import message_passing
from sdops.core import gpu
from sdops.helpers.cuda import compiler
from tests.cuda.emulator.installing import is_cupy_installed, why_no_gpu
from tests.ops.test_cases import assert_same

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.gpu
def test_there_is_a_gpu():
    """Without one, this skip says that the tests that use `cupy` ran on the emulator."""
    if reason := why_no_gpu():
        pytest.skip(reason)
    assert gpu.load_cupy().cuda.runtime.getDeviceCount() > 0


def test_the_platform_follows_the_arrays_unless_it_is_named(cupy):
    on_device = cupy.asarray(X)
    for result in (
        sdops.execute("add", on_device, 1),
        sdops.execute("add", np.float32(1), on_device),
        sdops.execute("add", X, 1, device="cuda"),
        sdops.execute("add", X, 1, out=cupy.empty(X.shape, X.dtype)),
        sdops.execute("reshape", X + 1, cupy.asarray([2, -1])),
    ):
        assert_same([result.get()], [X + 1])
    assert_same([sdops.execute("add", on_device, 1, device="cpu")], [X + 1])
    assert sdops.infer("add", on_device, 1) == sdops.Spec((2, 3), "float32")


def test_out_must_be_where_the_op_runs(cupy):
    with pytest.raises(TypeError, match="out must be on the device that runs the op, cuda"):
        sdops.execute("negative", cupy.asarray(X), out=X.copy())
    with pytest.raises(TypeError, match="out must be on the device that runs the op, cpu"):
        sdops.execute("negative", X, out=cupy.asarray(X), device="cpu")


def test_another_library_s_array_comes_by_dlpack(cupy):
    class Foreign:
        def __dlpack_device__(self):
            return 2, 0

        def __dlpack__(self, **options):
            return cupy.asarray(X).__dlpack__(**options)

    assert_same([sdops.execute("negative", Foreign()).get()], [-X])


def test_an_op_with_nothing_for_cuda_says_that_it_ran_on_the_host(cupy):
    @sdops.declare
    def host_only(x: sdops.Spec) -> sdops.Spec:
        return x

    sdops.helper(host_only)(lambda x: np.asarray(x) * 2)
    with pytest.warns(RuntimeWarning, match="host_only ran on the host"):
        assert_same([sdops.execute("host_only", cupy.asarray(X)).get()], [X * 2])
    sdops.helper(host_only, "cuda")(lambda x: x * 3)
    assert_same([sdops.execute("host_only", cupy.asarray(X)).get()], [X * 3])


def test_a_failed_allocation_leaves_the_process_usable(cupy):
    with pytest.raises(MemoryError, match=r"^random_normal: ") as caught:
        sdops.execute("random_normal", [2**50], device="cuda")
    assert isinstance(caught.value, sdops.SdopsError)
    assert sdops.execute("random_normal", [3], device="cuda").shape == (3,)


def test_a_failed_launch_leaves_the_process_usable(cupy, monkeypatch, internal_errors):
    with monkeypatch.context() as patched:
        patched.setattr("sdops.helpers.cuda.launch.BLOCK_THREADS", 2048)
        with pytest.raises(sdops.InternalError, match=r"^random_normal: "):
            sdops.execute("random_normal", [3], device="cuda")
    internal_errors.clear()
    assert sdops.execute("random_normal", [3], device="cuda").shape == (3,)


def test_kernels_run_on_the_current_stream(cupy):
    want = sdops.execute("dropout", X + 1, keep_prob=0.5, seed=1)
    with cupy.cuda.Stream(non_blocking=True):
        got = sdops.execute("dropout", cupy.asarray(X) + 1, keep_prob=0.5, seed=1).get()
    assert_same([got], [want])


def test_an_array_on_another_gpu_is_refused(cupy, emulator):
    first = cupy.asarray(X)
    with cupy.cuda.Device(1):
        with pytest.raises(ValueError, match="on GPU 0, but the current device is GPU 1"):
            sdops.execute("negative", first)
        assert sdops.execute("random_normal", [3], device="cuda").device.id == 1


@pytest.mark.parametrize(
    ("prelude", "words"),
    [
        ("sys.modules['cupy'] = None", "needs CuPy, which is not installed; .* extras"),
        ("os.environ['CUDA_VISIBLE_DEVICES'] = ''", "needs an NVIDIA GPU and a driver"),
    ],
)
def test_asking_for_cuda_without_it_says_what_is_missing(prelude, words):
    if "CuPy" not in words and not is_cupy_installed():
        pytest.skip('this needs CuPy: pip install -e ".[emulator]"')
    code = (
        f"import os, sys, pytest, sdops; assert 'cupy' not in sys.modules; {prelude}\n"
        f"with pytest.raises(sdops.SdopsError, match={words!r}):\n"
        "    sdops.execute('negative', 1, device='cuda')"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_compiled_kernels_are_kept_on_disk(cupy, monkeypatch, tmp_path):
    compiled = []
    monkeypatch.setattr(compiler, "compile_source", lambda *given: compiled.append(0) or b"code")

    def compilations(dtype):
        compiled.clear()
        assert compiler.machine_code(cupy, "direct.cu", {"VALUE": dtype}) == b"code"
        return len(compiled)

    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path))
    assert [compilations(dtype) for dtype in ("float32", "float32", "float64")] == [1, 0, 1]
    for file in (tmp_path / "sdops").iterdir():
        file.write_bytes(file.read_bytes()[:-1])
    assert [compilations("float32"), compilations("float32")] == [1, 0]
    monkeypatch.setenv("CUPY_CACHE_DIR", str(file))  # No folder can be made there.
    assert [compilations("float32"), compilations("float32")] == [1, 1]


def layer():
    """Flattens by a computed shape, as imported graphs do, then a product and a dropout."""
    builder = sdops.GraphBuilder()
    x = builder.input("x", (None, 4, 50))
    batch = builder.op("strided_slice", builder.op("shape_of", x), [0], [1])
    flat = builder.op("reshape", x, builder.op("concat", batch, [-1]))
    weights = builder.op("identity", np.eye(200, dtype=np.float32) * 2, name="weights")
    scaled = builder.op("multiply", builder.op("matmul", flat, weights), 0.5)
    return builder.build({"y": builder.op("dropout", scaled, keep_prob=0.5), "batch": batch})


def test_a_graph_gives_the_answer_of_the_cpu(cupy):
    graph, x = layer(), np.arange(600, dtype=np.float32).reshape(3, 4, 50)
    want = list(graph.run({"x": x}, seed=7).values())
    for got in (
        graph.run({"x": x}, seed=7, device="cuda"),
        graph.run({"x": cupy.asarray(x)}, seed=7),
    ):
        assert_same([each.get() for each in got.values()], want)
    assert_same(list(graph.run({"x": cupy.asarray(x)}, seed=7, device="cpu").values()), want)


def test_a_fetched_constant_or_feed_is_a_copy(cupy):
    graph, x = layer(), cupy.zeros((3, 4, 50), np.float32)
    for _ in range(2):
        results = graph.run({"x": x}, ["x", "weights", "matmul"])
        assert (results["x"].sum().item(), results["weights"].sum().item()) == (0, 400)
        for array in results.values():
            array[...] = 9


def test_a_warm_graph_moves_nothing_between_host_and_device(cupy, emulator):
    graph, feeds = layer(), {"x": cupy.zeros((3, 4, 50), np.float32)}
    with emulator.counting() as cold:
        graph.run(feeds, "y")
    with emulator.counting() as warm:
        graph.run(feeds, "y")
    assert (cold.uploads, warm.uploads, warm.waits) == (1, 0, 0)  # A scalar goes by value.
    assert warm.launches.count("drop_elements") == 1


def test_a_broadcast_array_is_uploaded_as_what_it_holds(cupy):
    uploaded = gpu.to_gpu(np.broadcast_to(X[0], (2**40, 3)))
    assert uploaded[-1].tolist() == X[0].tolist()


def test_the_example_graph(cupy):
    graph = message_passing.build()
    receivers = np.arange(message_passing.CONTACTS) * 7 % message_passing.PEOPLE
    feeds = {"receivers": receivers, "cross_immunity": np.eye(3) + 0.1}
    want, got = (graph.run(feeds, seed=7, device=device) for device in ("cpu", "cuda"))
    assert_same([each.get() for each in got.values()], list(want.values()))
