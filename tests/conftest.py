from tests.robustness.internal_errors import internal_errors  # noqa: F401 (an autouse fixture)
