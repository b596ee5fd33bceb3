"""Independent jobs on all cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import RLock
from types import SimpleNamespace
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
MAX_THREADS = 8  # Beyond this the interpreter lock, not arithmetic, sets the pace.
_lock, _limit = RLock(), SimpleNamespace(users=0, allowed=0, limiter=None)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, so that it is found too.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _allowed() -> int:
    if libraries := _blas().info():
        return min(library["num_threads"] for library in libraries)
    # threadpoolctl can neither see nor limit Apple's Accelerate, so few threads run beside it unless the user says.
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(asked)) if asked.isdecimal() else 2


def n_cores() -> int:
    """As many as BLAS may use, which follows `OMP_NUM_THREADS` and the like."""
    with _lock:
        allowed = _limit.allowed if _limit.users else _allowed()
    return min(MAX_THREADS, allowed)


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Stop BLAS from competing with our threads. The limit is global, so its last user lifts it."""
    with _lock:
        if not _limit.users:
            _limit.allowed, _limit.limiter = n_cores(), _blas().limit(limits=1)
        _limit.users += 1
    try:
        yield
    finally:
        with _lock:
            _limit.users -= 1
            if not _limit.users:
                _limit.limiter.restore_original_limits()


def thread_map(job: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Results in order. Few are pending at a time, which bounds memory and lets an interrupt through."""
    with single_blas_thread():
        if isinstance(items, list) and len(items) == 1:  # Starting a thread may take longer than a small job.
            yield job(items[0])
            return
        # Off the main thread OpenBLAS may refuse the limit, and then it has the cores.
        n_threads = n_cores() if all(lib["num_threads"] == 1 for lib in _blas().info()) else 1
        # MKL keeps a limit for each thread.
        with ThreadPoolExecutor(n_threads, initializer=lambda: _blas().limit(limits=1)) as pool:
            pending: deque[Future[R]] = deque()
            for item in items:
                pending.append(pool.submit(job, item))
                if len(pending) > 2 * n_threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
