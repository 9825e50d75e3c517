import json
import re
import sys

import numpy as np
import pytest
import scipy.linalg

from benchmarks import checks, report, rows, runner, worker
from benchmarks.__main__ import main
from benchmarks.instructions import avx2_environment
from benchmarks.libraries import numpy as numpy_entries
from benchmarks.results import Measurement, Results


@pytest.fixture
def results():
    return Results(
        "python -m benchmarks",
        "An abacus",
        "3.11.0",
        {"sdops": "0.1", "floor": "2", "numpy": "2", "mkl_random": None, "jax": "0.9"},
        {
            "gamma-2.5": {
                "sdops": Measurement({"random_gamma": 5.0}),
                "numpy": Measurement({"slow": 90.0, "fast": 60.0}),
                "jax": Measurement({"threefry": 2500.0}),
            },
            "segment_sum-64": {
                "sdops": Measurement({"segment_sum": 10.0}),
                "floor": Measurement({"traffic": 4.0}),
                "numpy": Measurement({"at": 14.999}),
                "jax": Measurement(failures={"jit": "Error: `no`\x1b[2J"}),
            },
            "tiny-inverse": {
                "sdops": Measurement({"matrix_inverse": 0.02}),
                "numpy": Measurement({"inv": 0.005}),
                "jax": Measurement(),
            },
        },
    )


@pytest.fixture
def kept(results, tmp_path):
    path = tmp_path / "results.json"
    path.write_text(results.to_json())
    return str(path)


def test_report(results):
    lines = report.markdown(results).splitlines()
    for line in [
        "| Work | sdops | NumPy | mkl_random | JAX | Speed-up | Target | Floor |",
        "| gamma, 4M draws, shape 2.5 | 5.00 | **60.0** | absent | 2,500 | 12.0x | 7x |  |",
        "| segment_sum, 500,000 x 64 into 50,000 | 10.0 | **15.0** | absent | failed "
        "| 1.49x | 1.5x, missed | 4.00 |",
        "| inverse, one 10x10 | 0.0200 | **0.00500** | absent | - | 0.25x |",
        "- segment_sum, 500,000 x 64 into 50,000: JAX, `jit`: `Error: 'no' [2J`",
        "- Hardware: An abacus",
        "- Versions: Python 3.11.0, sdops 0.1, NumPy 2, mkl_random absent, JAX 0.9",
        "- Command: `python -m benchmarks`",
    ]:
        assert line in lines


def test_a_gpu_row_is_measured_against_what_its_target_names(results):
    times = {"sdops": 1.0, "floor": 0.75, "torch": 0.5, "torch_deterministic": 3.0}
    measured = {library: Measurement({"call": time}) for library, time in times.items()}
    results.versions = dict.fromkeys(times, "1")
    results.rows = dict.fromkeys(["gpu-segment_sum-64", "gpu-unsorted_segment_sum-64"], measured)
    text = report.markdown(results)
    assert (
        "8,000,000 x 64 into 800,000 | 1.00 | **0.500** | 3.00 | 0.75x | 0.8x Floor, missed" in text
    )
    assert "| 3.00x | 2x PyTorch, deterministic |" in text


def test_kept_results_give_the_same_report(results, kept, capsys):
    assert main(["--from-json", kept]) == 0
    assert capsys.readouterr().out == report.markdown(results) + "\n"


def test_kept_results_are_filtered(kept, capsys):
    main(["--from-json", kept, "--libraries", "sdops,jax", "gamma"])
    table = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    assert table[2:] == ["| gamma, 4M draws, shape 2.5 | 5.00 | **2,500** | 500.0x | 7x |"]


def test_a_failure_of_sdops_sets_the_exit_status(results, tmp_path):
    results.rows["gamma-2.5"]["sdops"] = Measurement(failures={"random_gamma": "Error"})
    (tmp_path / "failed.json").write_text(results.to_json())
    assert main(["--from-json", str(tmp_path / "failed.json")]) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gama"], "no row's name starts with 'gama'"),
        (["--libraries", "sdops,mlx"], "'mlx' is not one of"),
        (["--seconds", "nan"], "got nan"),
        (["--instructions", "sse"], "invalid choice: 'sse'"),
        (["--chart", "chart.gif"], "must end in .svg or .png"),
        (["--json", "nowhere/results.json"], "not a file in an existing folder"),
        (["--from-json", "nowhere.json"], "No such file"),
        (["--from-json", __file__], "does not hold benchmark results"),
    ],
)
def test_bad_options(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert message in capsys.readouterr().err


def test_each_row_can_be_chosen_alone():
    assert len(rows.ROWS) == sum(map(len, rows.TABLES.values()))
    for name, row in rows.ROWS.items():
        assert rows.select([name], gpu=row in rows.ON_GPU) == [row]


def test_matrices_are_well_conditioned_and_need_pivoting():
    x = rows.ROWS["inverse-16x16"].build()["x"][:50]
    assert np.linalg.cond(x).max() < 3
    assert all((scipy.linalg.lu_factor(matrix)[1] != np.arange(16)).any() for matrix in x)


def test_children_get_the_processors_own_blas_kernels(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
    monkeypatch.setenv("OPENBLAS_L2_SIZE", "1024")
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    environment = runner.child_environment()
    assert not {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"} & set(environment)
    assert environment["NUMBA_CPU_NAME"] == "generic"


def test_only_right_idioms_are_timed():
    def entry(x):
        return {
            "right": lambda: np.linalg.inv(x),
            "wrong": lambda: np.linalg.inv(x).T,
            "narrow": lambda: np.linalg.inv(x).astype(np.float16),
            "broken": lambda: 1 / 0,
        }

    measurement = worker.measure(entry, rows.ROWS["tiny-inverse"], 0)
    assert list(measurement.times) == ["right"]
    assert measurement.failures["wrong"].startswith("WrongResultError: off by")
    assert measurement.failures["narrow"] == "WrongResultError: dtype float16, not float32"
    assert measurement.failures["broken"] == "ZeroDivisionError: division by zero"


def _examples():
    """A kind of work, its inputs, a right result and a plausible wrong one."""
    random = np.random.default_rng(0)
    size = 10_000
    draws = (size, "float32")
    yield "gamma", (*draws, 2.5), random.gamma(2.5, size=size), random.gamma(2, size=size)
    yield "poisson", (*draws, 4), random.poisson(4, size), random.binomial(8, 0.5, size)

    p = np.array([0.7, 0.2, 0.1])
    right, wrong = (random.choice(3, (1, size), p=weights) for weights in (p, None))
    yield "multinomial", (np.log([p]), size), right, wrong

    rows_of_p, cut = np.log(np.tile(p, (size, 1))), random.choice(2, size, p=[7 / 9, 2 / 9])
    yield "tokens", (rows_of_p, 1, 0, 0.8), cut, right[0]
    yield "argsort", (p,), [2, 1, 0], [0, 1, 2]

    x = random.uniform(1, 2, (100, 100))
    yield "shuffle", (x,), random.permutation(x), x
    mask = random.random(x.shape) < 0.9
    yield "dropout", (x, 0.9, None), x * mask / 0.9, x * mask
    yield "dropout", (x, 0.9, None), x * mask / 0.9, x / 0.9
    yield "dropout", (x, 0.9, (1, 100)), x * mask[0] / 0.9, x * mask / 0.9

    segments = (np.array([2.0, 3, 3, 5]), np.array([0, 0, 0, 2]), 3, True)
    yield "segment", ("sum", *segments), [8, 0, 5], [8, 5, 0]
    yield "segment", ("max", *segments), [3, 0, 5], [8, 0, 5]
    grad = np.array([6.0, 7, 8])
    yield "segment_bp", ("mean", *segments, grad), [2, 2, 2, 8], [6, 6, 6, 8]
    yield "segment_bp", ("max", *segments, grad), [0, 3, 3, 8], [0, 6, 6, 8]
    yield "segment_bp", ("prod", *segments, grad), [54, 36, 36, 8], [108, 108, 108, 40]

    matrix = np.array([[0.5, 2], [2, 0.25]])
    yield "lu", (matrix,), scipy.linalg.lu_factor(matrix)[0], [[0.5, 2], [4, -7.75]]
    yield "determinant", (matrix[None],), [-3.875], [3.875]


@pytest.mark.parametrize(("kind", "inputs", "right", "wrong"), list(_examples()))
def test_checks_tell_right_from_wrong(kind, inputs, right, wrong):
    check = getattr(checks, kind)(*inputs)
    check(np.asarray(right))
    with pytest.raises(checks.WrongResultError):
        check(np.asarray(wrong))


@pytest.mark.parametrize("row", rows.select(["tiny"]), ids=lambda row: row.name)
def test_numpy_entries_pass_the_checks(row):
    measurement = worker.measure(getattr(numpy_entries, row.kind), row, 0)
    assert measurement.times
    assert measurement.failures == {}


@pytest.mark.slow
def test_a_run_with_an_absent_peer(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "jax", None)
    path = tmp_path / "results.json"
    assert main(["--libraries", "numpy,jax", "tiny-inverse", "--quick", "--json", str(path)]) == 0
    kept = json.loads(path.read_text())
    assert kept["versions"] == {"numpy": np.__version__, "jax": None}
    assert list(kept["rows"]["tiny-inverse"]["numpy"]["times"]) == ["inv"]
    assert "| absent |" in capsys.readouterr().out


@pytest.mark.slow
def test_a_dead_process_fails_one_row(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, numpy\nnumpy.linalg.inv = lambda x: os._exit(3)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    results = runner.run([rows.ROWS["tiny-inverse"], rows.ROWS["tiny-gamma"]], ["numpy"], 0, "")
    failures = results.rows["tiny-inverse"]["numpy"].failures
    assert failures == {"process": "the process ended with status 3"}
    assert results.rows["tiny-gamma"]["numpy"].times


def pretend_instructions(monkeypatch, **groups):
    monkeypatch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": groups})


@pytest.mark.parametrize(
    ("found", "disabled"),
    [
        (["AVX", "FMA3", "AVX2", "AVX512F", "AVX512_SKX"], "AVX512F AVX512_SKX"),
        (["X86_V3", "X86_V4", "AVX512_ICL"], "X86_V4 AVX512_ICL"),
        (["X86_V3"], ""),
    ],
)
def test_holding_to_avx2_uses_the_names_of_the_installed_numpy(found, disabled, monkeypatch):
    pretend_instructions(monkeypatch, found=found)
    monkeypatch.setenv("XLA_FLAGS", "--xla_dump_to=here")
    switches = avx2_environment()
    assert switches["NPY_DISABLE_CPU_FEATURES"] == disabled
    assert switches["XLA_FLAGS"] == "--xla_dump_to=here --xla_cpu_max_isa=AVX2"


def test_a_processor_without_avx2_cannot_be_held_to_it(monkeypatch, capsys):
    pretend_instructions(monkeypatch, baseline=["NEON", "ASIMD"])
    with pytest.raises(SystemExit, match="2"):
        main(["--instructions", "avx2", "tiny-gamma"])
    assert "this processor lacks it" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.skipif("avx" not in runner.hardware(), reason="needs AVX2")
def test_workers_are_held_to_avx2(tmp_path, monkeypatch, capsys):
    (tmp_path / "sitecustomize.py").write_text(f"""
import atexit, json, pathlib
@atexit.register
def report():
    import numpy
    from sdops.helpers.cpu.simd.processor import target_processor
    used = [target_processor().registers, numpy.lib.introspect.opt_func_info("exp", "float32")]
    pathlib.Path({str(tmp_path / "used.json")!r}).write_text(json.dumps(used))
""")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert main(["--libraries", "numpy", "tiny-inverse", "--quick", "--instructions", "avx2"]) == 0
    assert re.search("^- Hardware: .*held to AVX2", capsys.readouterr().out, re.MULTILINE)
    registers, loops = json.loads((tmp_path / "used.json").read_text())
    assert registers == [16, 32]
    assert re.search("AVX2|X86_V3", loops["exp"]["ff"]["current"])
