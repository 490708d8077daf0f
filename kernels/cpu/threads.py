"""Threads that are known to run side by side.

The standard pool starts its threads late, so tasks that wait for each other may never all run. It
also refuses work once the main thread has returned, and under gevent its threads take turns.
"""

import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

Job = tuple[Future[Any], Callable[[], Any]]


def finish(future: Future[Any], task: Callable[[], Any]) -> None:
    try:
        future.set_result(task())
    except BaseException as error:
        future.set_exception(error)


def serve(jobs: SimpleQueue[Job | None]) -> None:
    while job := jobs.get():
        finish(*job)
        del job  # its arrays need not outlive it
    jobs.put(None)  # for the next thread


class Threads:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._end = weakref.finalize(self, self._jobs.put, None)

    def start(self, count: int) -> int:
        """Try to have so many. Returns how many of them there are."""
        while len(self._threads) < count and are_real():
            thread = threading.Thread(target=serve, args=(self._jobs,), daemon=True)
            try:
                thread.start()
            except RuntimeError:  # a limit on threads, or an interpreter that is ending
                break
            self._threads.append(thread)
        return min(count, len(self._threads))

    def submit(self, task: Callable[[], Any]) -> Future[Any]:
        """With no thread, the caller does it."""
        future: Future[Any] = Future()
        if self._threads:
            self._jobs.put((future, task))
        else:
            future.set_result(task())
        return future

    def close(self) -> None:
        """Wait for the tasks that were submitted."""
        self._end()
        for thread in self._threads:
            thread.join()


def are_real() -> bool:
    """gevent and eventlet put their own function here."""
    return threading.get_ident.__module__ == "_thread"
