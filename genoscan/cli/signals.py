"""Ctrl-C, SIGTERM and SIGHUP become an exception, so that a run cleans up after itself."""

import signal
import sys
from collections.abc import Callable
from types import FrameType

_RETRY_INTERVAL_SECONDS = 0.2


def run_until_signaled(command: Callable[[], int]) -> int:
    """Return the command's exit status, or 128 plus the number of the signal that stopped it."""
    received: list[int] = []

    def handle_signal(number: int, _: FrameType | None) -> None:
        is_first = not received
        received.append(number)
        if is_first and hasattr(signal, "setitimer"):  # a library's import or a callback from C may swallow the exit
            signal.signal(signal.SIGALRM, handle_signal)
            signal.setitimer(signal.ITIMER_REAL, _RETRY_INTERVAL_SECONDS, _RETRY_INTERVAL_SECONDS)
        if is_first or sys.exception() is None:  # never interrupt a cleanup
            sys.exit(128 + received[0])

    handled_signals = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    for number in handled_signals:
        if signal.getsignal(number) != signal.SIG_IGN or number.name != "SIGHUP":  # nohup's choice stands
            signal.signal(number, handle_signal)
    try:
        return command()
    except BaseException:  # the exit, or whatever a library has wrapped it in
        if not received:
            raise
        return 128 + received[0]
    finally:
        for number in handled_signals:
            signal.signal(number, signal.SIG_IGN)
        if hasattr(signal, "setitimer"):
            signal.setitimer(signal.ITIMER_REAL, 0)
