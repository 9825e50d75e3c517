"""The examples in the ops' help are doctests."""

import doctest
import inspect
import pickle
import pydoc
import re
from pathlib import Path

import numpy as np
import pytest

import sdops
from sdops.registry.catalog import find_op
from sdops.registry.examples import read_examples
from tests.kernels.support import run_python

SHIPPED = [name for name in sdops.list_ops() if find_op(name).is_shipped]
NEEDS_EXAMPLE = re.compile(r"\.(random|linalg)\.|random|dropout|segment\w*$|matrix|matmul")
FILES = sorted(Path(sdops.__file__).parent.glob("declarable/*/examples.txt"))
WITH_EXAMPLES = [name for path in FILES for name in read_examples(path)]


def test_no_op_lacks_its_example():
    def is_needed(name):
        return NEEDS_EXAMPLE.search(f"{find_op(name).shape_function.__module__}.{name}")

    names = {*filter(is_needed, SHIPPED), *WITH_EXAMPLES}
    assert [x for x in names if f"sdops.ops.{x}(" not in getattr(sdops.ops, x).__doc__] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_example(name):
    text, report = getattr(sdops.ops, name).__doc__, []
    test = doctest.DocTestParser().get_doctest(text, {"sdops": sdops, "np": np}, name, None, 0)
    results = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    assert results.attempted
    assert not results.failed, "".join(report)


def test_help_shows_a_function_with_its_example():
    function = sdops.ops.matmul
    shown = pydoc.render_doc(function, renderer=pydoc.plaintext)
    assert f"matmul{inspect.signature(function)}" in shown
    assert ">>> sdops.ops.matmul(" in shown
    assert ">>> sdops.ops.matmul(" in sdops.describe("matmul").doc
    assert pickle.loads(pickle.dumps(function)) is function


def test_a_call_reads_no_examples():
    program = """
import sdops
from sdops.registry.examples import read_examples
sdops.ops.matrix_transpose([[1, 2]])
print(read_examples.cache_info().misses)
"""
    assert run_python("-c", program).strip() == "0"
