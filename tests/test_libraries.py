"""What differs between the versions and builds of the libraries."""

import warnings
from threading import Barrier
from types import SimpleNamespace

import pytest
import scanpy as sc
from threadpoolctl import ThreadpoolController

from cell2state_sc._core.compute import dask_blocks, threads
from cell2state_sc.pl._colors import palette


@pytest.mark.parametrize(("asked", "expected"), [("1", 1), ("4", 4), ("64", 8), ("0", 1), ("", 2), ("many", 2)])
def test_threads_follow_the_environment_if_blas_is_unseen(monkeypatch, asked, expected):
    monkeypatch.setattr(threads, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert threads.n_cores() == expected
    assert list(threads.thread_map(abs, range(0, -20, -1))) == list(range(20))


def test_jobs_run_side_by_side(two_threads):
    """Each job waits for the other, so one thread cannot finish them."""
    both = Barrier(2, timeout=60)
    assert sorted(threads.thread_map(lambda _: both.wait(), range(2))) == [0, 1]


@pytest.mark.parametrize("message", ["Sending large graph of size 11 MiB.", "Large object of size 2 MiB detected"])
def test_dask_does_not_warn_of_our_tasks(message):
    with warnings.catch_warnings(record=True) as caught, dask_blocks._submitting():
        warnings.warn(message, stacklevel=1)
    assert not caught


def test_colors_are_the_same_in_the_preview_of_scanpy_2(raw, monkeypatch):
    raw.obs["many"] = raw.obs["clone"].str[-2:]
    expected = palette(raw, "many")
    monkeypatch.setattr(sc, "pl", SimpleNamespace(legacy=getattr(sc.pl, "legacy", sc.pl)))
    assert palette(raw, "many") == expected
