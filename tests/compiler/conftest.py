from tests.executor.conftest import compiling  # noqa: F401 (a fixture)
