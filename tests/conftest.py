from tests.cuda.emulator.installing import guard_import
from tests.robustness.internal_errors import internal_errors  # noqa: F401 (an autouse fixture)

guard_import()
