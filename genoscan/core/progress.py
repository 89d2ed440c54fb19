"""Logging of each step's time, and a progress bar on standard error that only a terminal shows."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

LOGGER = logging.getLogger("genoscan")


@contextmanager
def log_step(title: str) -> Iterator[None]:
    start_time = perf_counter()
    yield
    LOGGER.info("%s: %.2f s", title, perf_counter() - start_time)


@contextmanager
def show_progress(title: str, total: float | None, enabled: bool, unit: str = "") -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar. With a `unit`, the bar shows the rate too."""
    if not (enabled and sys.stderr.isatty()):
        with log_step(title):
            yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, ProgressColumn, Task
    from rich.text import Text

    class Rate(ProgressColumn):
        def render(self, task: Task) -> Text:
            return Text(f"{task.speed:,.0f} {unit}/s" if unit and task.speed else "")

    columns = (*Progress.get_default_columns(), Rate())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    with log_step(title), bar:
        task = bar.add_task(title, total=total)
        yield lambda amount: bar.advance(task, amount)
