"""Chooses the tier of tests to run. The second tier is the tests that are marked `slow`."""

import gc
import importlib
import warnings
from functools import cache
from pathlib import Path

import pytest

# A test that uses one of these fixtures, directly or not, is marked `peer`.
PEER_FIXTURES = {"jax", "tf", "torch", "nvrtc"}
resolved = cache(Path.resolve)


def pytest_addoption(parser):
    parser.addoption(
        "--tier",
        choices=["first", "second", "both"],
        help="the tests to run (default: the first tier, but both in a file that is named, or "
        "with -m). The second tier needs the 'test-full' extra",
    )
    parser.addoption(
        "--all-bridged-ops",
        action="store_true",
        help="run every op's record through the bridges to PyTorch and JAX, not only a sample",
    )


def is_chosen(item, tier, named_files):
    is_second = item.get_closest_marker("slow") is not None
    if tier is None:
        return not is_second or resolved(item.path) in named_files
    return tier == "both" or is_second == (tier == "second")


def runs_on_a_gpu(item):
    if "cupy" not in item.fixturenames or not {"emulator", "nvrtc"}.isdisjoint(item.fixturenames):
        return False
    from tests.cuda.emulator.installing import why_no_gpu

    return not why_no_gpu()


@pytest.hookimpl(tryfirst=True)  # So that -m sees the markers that are added here.
def pytest_collection_modifyitems(config, items):
    tier = config.option.tier or ("both" if config.option.markexpr else None)
    start = config.invocation_params.dir
    named_files = {(start / each.partition("::")[0]).resolve() for each in config.args}
    chosen, others = [], []
    for item in items:
        if not PEER_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker("peer")
        if any(mark.name in ("peer", "gpu") for mark in item.iter_markers()):
            item.add_marker("slow")
        if runs_on_a_gpu(item):  # It stays in its tier.
            item.add_marker("gpu")
        (chosen if is_chosen(item, tier, named_files) else others).append(item)
    items[:] = chosen
    config.hook.pytest_deselected(items=others)


def pytest_collection_finish():
    # Or every full garbage collection would scan the tens of thousands of collected tests.
    gc.freeze()


def import_peer(name):
    with warnings.catch_warnings(action="ignore"):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            error.add_note('The second tier of tests needs: pip install -e ".[test-full]"')
            raise


@pytest.fixture(scope="session")
def tf():
    return import_peer("tensorflow")


@pytest.fixture(scope="session")
def torch():
    return import_peer("torch")


@pytest.fixture(scope="session")
def jax():
    return import_peer("jax")
