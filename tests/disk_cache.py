"""A folder for what is costly to make, shared by pytest's workers and kept between runs.

Each entry must be named by everything that it depends on. `pytest --cache-clear` empties it.
"""

from pathlib import Path

# pytest clears its cache's "d" folder, where `config.cache.mkdir` would put this one.
FOLDER = Path(__file__).parents[1] / ".pytest_cache" / "d" / "sdops"
EMULATOR_BUILDS = FOLDER / "emulator"
