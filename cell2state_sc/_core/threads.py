"""Independent jobs on all cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
MAX_THREADS = 8  # Beyond this the interpreter lock, not arithmetic, sets the pace.


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, so that it is found too.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def n_cores() -> int:
    """As many as BLAS may use, which follows `OMP_NUM_THREADS` and the like."""
    return min(MAX_THREADS, min((library["num_threads"] for library in _blas().info()), default=2))


def single_blas_thread() -> AbstractContextManager:
    """Stop BLAS from competing with our threads, and from spinning between small products."""
    return _blas().limit(limits=1)


def thread_map(job: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Results in order. Few are pending at a time, which bounds memory and lets an interrupt through."""
    n_threads = n_cores()
    with single_blas_thread(), ThreadPoolExecutor(n_threads) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(job, item))
            if len(pending) > 2 * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
