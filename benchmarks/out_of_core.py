"""Ten million cells from zarr on two small workers, with and without a crash: `python benchmarks/out_of_core.py`."""

import logging
import sys
import tempfile
import threading
import time
from pathlib import Path

import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import psutil
from dask.distributed import Client
from report import publish
from simulated import N_PCS, Course

import cell2state_sc as c2s

N_CELLS = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
CHUNK_ROWS = 100_000
WORKER_MB = 950


def write(path: Path) -> None:
    course = Course.draw(N_CELLS)
    rows = da.arange(N_CELLS, chunks=CHUNK_ROWS)
    X = rows.map_blocks(
        lambda r: course.pcs(r[0], r[-1] + 1), new_axis=1, chunks=(rows.chunks[0], N_PCS), meta=np.empty((0, 0), "f4")
    )
    ad.AnnData(obs=course.obs()).write_zarr(path / "cells.zarr")
    X.to_zarr(path / "pcs.zarr")


def run(path: Path, kill_after: float | None) -> tuple[np.ndarray, float, dict[str, str]]:
    adata = ad.read_zarr(path / "cells.zarr")
    adata.obsm["X_pca"] = da.from_zarr(path / "pcs.zarr")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with Client(
        n_workers=2, threads_per_worker=1, memory_limit=f"{WORKER_MB}MB", local_directory=path, **options
    ) as client:
        workers = [psutil.Process(nanny.pid) for nanny in client.cluster.workers.values()]
        me, done, peaks = psutil.Process(), threading.Event(), np.zeros(2)
        baseline, start = me.memory_info().rss, time.perf_counter()

        def watch() -> None:
            victim = None if kill_after is None else workers.pop()
            while not done.wait(0.05):
                peaks[:] = np.maximum(
                    peaks, [me.memory_info().rss - baseline, max(w.memory_info().rss for w in workers)]
                )
                if victim and time.perf_counter() - start > (kill_after or 0):
                    victim = victim.kill()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        c2s.tl.cell2state(adata, "clone", "day")
        seconds = time.perf_counter() - start
        done.set()
        watcher.join()
        alive = sum(nanny.pid in {w.pid for w in workers} for nanny in client.cluster.workers.values())
    row = {
        "Time (s)": f"{seconds:.0f}",
        "Workers lost": str(2 - alive),
        "Worker's peak (MB)": f"{peaks[1] / 1e6:,.0f}",
        "Client's growth (MB)": f"{peaks[0] / 1e6:,.0f}",
    }
    return adata.obsm["X_cell2state"], seconds, row


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder)
        calm, seconds, calm_row = run(folder, None)
        crashed, _, crashed_row = run(folder, seconds / 2)
        in_memory = ad.read_zarr(folder / "cells.zarr")
        in_memory.obsm["X_pca"] = da.from_zarr(folder / "pcs.zarr").compute()
    c2s.tl.cell2state(in_memory, "clone", "day")
    for row, embedding in ((calm_row, calm), (crashed_row, crashed)):
        row["Largest difference from the fit in memory"] = (
            f"{np.abs(embedding - in_memory.obsm['X_cell2state']).max():.1g}"
        )
    publish(
        "speed.md", "out_of_core", pd.DataFrame([calm_row, crashed_row], ["Undisturbed", "One worker killed halfway"])
    )
