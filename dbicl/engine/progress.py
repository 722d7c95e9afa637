"""One progress bar for a whole run: in a terminal and in Jupyter, and not in a log."""

import sys
import threading
import time
from importlib.util import find_spec
from typing import Any

QUIET_SECONDS = 0.5
"""A run that ends sooner shows nothing."""

_FORMAT = "{desc} {bar} {n_fmt}/{total_fmt} tasks [{elapsed}]"


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


class Progress:
    """The bar fills once for each round of tasks, under the name of the stage."""

    def __init__(self, shown: bool | None) -> None:
        at_terminal = sys.stderr is not None and sys.stderr.isatty()
        self.shown = at_terminal or in_notebook() if shown is None else shown
        self.dashboard: str | None = None
        self.stage = "read"
        self._round = self._done = self._total = 0
        self._started = time.monotonic()
        self._lock = threading.Lock()
        self._bar: Any = None

    def enter_stage(self, name: str) -> str:
        """Returns the stage that was left."""
        left, self.stage, self._round = self.stage, name, 0
        return left

    def start_round(self, n_tasks: int) -> None:
        self._round, self._done, self._total = self._round + 1, 0, n_tasks
        self.advance(0)

    def advance(self, n_tasks: int = 1) -> None:
        if not self.shown:
            return
        with self._lock:
            self._done += n_tasks
            if time.monotonic() - self._started < QUIET_SECONDS:
                return
            label = self.stage if self._round < 2 else f"{self.stage}, round {self._round}"
            if self._bar is None:
                self._bar = self._open(label)
            self._bar.set_description_str(label, refresh=False)
            self._bar.n, self._bar.total = self._done, self._total
            if hasattr(self._bar, "container"):
                # The notebook's widget keeps a total of its own.
                self._bar.container.children[1].max = max(1, self._total)
            self._bar.update(0)

    def reach(self, n_done: int) -> None:
        self.advance(n_done - self._done)

    def say(self, message: str) -> None:
        """A line that belongs in a log too."""
        if self._bar is not None:
            self._bar.clear()
        print(f"dbicl: {message}", file=sys.stderr)

    def close(self) -> None:
        with self._lock:
            self.shown = False
            if self._bar is not None:
                # A widget that is closed short of its total stays on the page, in red.
                self._bar.n = self._bar.total
                self._bar.close()
                self._bar = None

    def _open(self, label: str) -> Any:
        if in_notebook() and find_spec("ipywidgets"):
            from tqdm.notebook import tqdm
        else:
            from tqdm import tqdm
        if self.dashboard:
            self.say(f"dashboard at {self.dashboard}")
        return tqdm(
            desc=label,
            total=max(1, self._total),
            leave=False,
            miniters=0,
            dynamic_ncols=True,
            bar_format=_FORMAT,
        )
