"""The extras in pyproject.toml can be installed together."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
CUPYS = {"cuda": "cupy-cuda12x", "cuda13": "cupy-cuda13x", "emulator": "cupy-cuda13x"}


def requirements(extra):
    """What installing sdops with this extra asks for, by name."""
    found = {each.name: each for each in map(Requirement, PROJECT["dependencies"] + EXTRAS[extra])}
    for included in found.pop("sdops").extras if "sdops" in found else ():
        found = requirements(included) | found
    return found


@pytest.mark.parametrize("extra", sorted(EXTRAS.keys() - CUPYS))
def test_no_other_extra_brings_a_part_of_cuda(extra):
    assert [x for x in requirements(extra) if x.startswith(("cupy", "nvidia", "cuda"))] == []


@pytest.mark.parametrize(("extra", "name"), CUPYS.items())
def test_an_extra_for_cuda_brings_one_cupy_that_has_bfloat16(extra, name):
    found = requirements(extra)
    assert [each for each in found if each.startswith("cupy")] == [name]
    # The extra `ctk`, with the compiler and the libraries, is new in CuPy 14.
    assert found[name].extras == (set() if extra == "emulator" else {"ctk"})
    assert list(found[name].specifier.filter(["13.6.0", "14.0.0"])) == ["14.0.0"]
    assert list(found["numpy"].specifier.filter(["2.1.1", "2.1.2"])) == ["2.1.2"]
