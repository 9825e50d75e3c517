"""A progress bar on the terminal for slow commands. Quick work shows none, and never loads rich."""

import sys
import threading
from collections.abc import Iterator
from typing import Any, Self

from sdops.executor.plan import Plan
from sdops.executor.steps import Step

_DELAY_SECONDS = 0.5
_SECONDS_BETWEEN_UPDATES = 0.1


class Progress:
    """A context manager that shows a progress bar on stderr, if stderr is a terminal.

    Set `description` to change the text beside the bar.
    """

    def __init__(self, description: str) -> None:
        self.description = description
        self._done: int = 0
        self._total: int | None = None
        self._ended = threading.Event()
        self._display = threading.Thread(target=self._show, daemon=True)

    def __enter__(self) -> Self:
        if sys.stderr is not None and sys.stderr.isatty():
            self._display.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._ended.set()
        if self._display.is_alive():
            self._display.join()

    def steps(self, plan: Plan) -> Iterator[Step]:
        """Yields the plan's steps and advances the bar. Pass this method as a run's `step_hook`."""
        self.description, self._total = "Running", len(plan.steps)
        for done, step in enumerate(plan.steps):
            self._done = done
            yield step

    def _show(self) -> None:
        """Redraws the bar from the end of the delay until the work ends. Runs in its own thread."""
        if self._ended.wait(_DELAY_SECONDS):
            return
        from rich import progress
        from rich.console import Console

        columns = "{task.description}", progress.BarColumn(), progress.TimeElapsedColumn()
        console = Console(stderr=True)
        with progress.Progress(*columns, console=console, transient=True) as shown:
            task = shown.add_task(self.description, total=None)
            while not self._ended.wait(_SECONDS_BETWEEN_UPDATES):
                shown.update(
                    task, description=self.description, completed=self._done, total=self._total
                )
