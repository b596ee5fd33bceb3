"""What reading clone tables costs as they grow: `python benchmarks/intake.py`."""

import contextlib
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from anndata import AnnData
from report import publish

import cell2state_sc as c2s

ROWS_PER_CELL, CELLS_PER_CLONE, N_SAMPLES = 5, 10, 10


def measure(work: Callable[[], Any]) -> dict[str, str]:
    """Memory is sampled, because tracing millions of strings takes minutes."""
    process = psutil.Process()
    before = peak = process.memory_info().rss
    start = time.process_time()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        while wait([running], timeout=0.02).not_done:
            peak = max(peak, process.memory_info().rss)
        running.result()
    return {"CPU time (s)": f"{time.process_time() - start:.1f}", "Extra memory (MB)": f"{(peak - before) / 1e6:,.0f}"}


def cost(work: Callable[[], Any]) -> dict[str, str]:
    """In a new process, which has no freed memory to use again."""
    with get_context("spawn").Pool(1) as pool:
        found = pool.apply(measure, (work,))
    print(found, flush=True)
    return found


def write_table(path: Path, n_rows: int) -> AnnData:
    """UMI counts of barcodes in cells, and the cells with their sample as a prefix."""
    rng, n_cells = np.random.default_rng(0), n_rows // ROWS_PER_CELL
    bases = rng.choice(np.frombuffer(b"ACGT", "u1"), (n_cells, 16)).view("S16").ravel()
    cells = pd.DataFrame({"sample": [f"s{i % N_SAMPLES}" for i in range(n_cells)]})
    cells["cell"] = [f"{name.decode()}-1" for name in bases]
    cells = cells.drop_duplicates()
    table = cells.iloc[rng.integers(len(cells), size=n_rows)]
    tags = [f"tag{i}" for i in rng.integers(n_cells // CELLS_PER_CLONE, size=n_rows)]
    table.assign(clone=tags, umis=rng.integers(1, 100, n_rows)).to_csv(path, index=False)
    return AnnData(obs=cells[["sample"]].set_axis(list(cells["sample"] + "_" + cells["cell"])))


def write_matrix(path: Path, n_cells: int, n_barcodes: int) -> AnnData:
    with path.open("w") as file:
        print("cell", *(f"tag{i}" for i in range(n_barcodes)), sep=",", file=file)
        for i in range(n_cells):
            before = i % n_barcodes
            print(f"cell{i}" + ",0" * before + ",3" + ",0" * (n_barcodes - before - 1), file=file)
    return AnnData(obs=pd.DataFrame(index=[f"cell{i}" for i in range(n_cells)]))


def write_export(path: Path, n_rows: int) -> None:
    """An AIRR table of 50 columns, in which every junction is another."""
    rng = np.random.default_rng(0)
    junctions = rng.choice(np.frombuffer(b"ADEGLNQRSTVY", "u1"), (n_rows, 9)).view("S9").ravel()
    with path.open("w") as file:
        print("sequence_id,productive,junction_aa,duplicate_count", *(f"c{i}" for i in range(46)), sep=",", file=file)
        rest = ",TRBV19*01,105" * 23
        file.writelines(f"{i},T,CASS{name.decode()}F,{1 + i % 50}{rest}\n" for i, name in enumerate(junctions))


def refuse(adata: AnnData, path: Path) -> None:
    with contextlib.suppress(ValueError):
        c2s.pp.add_clones(adata, path)
        raise AssertionError("The matrix was read.")


def main(path: Path) -> None:
    options = {"sample_key": "sample", "count_column": "umis", "multiple": "largest"}
    costs = {}
    for n_rows in (500_000, 5_000_000):
        adata = write_table(path, n_rows)
        costs[f"Table of {n_rows:,} rows"] = cost(partial(c2s.pp.add_clones, adata, path, **options))
    costs["Matrix of 10,000 × 2,000"] = cost(partial(c2s.pp.add_clones, write_matrix(path, 10_000, 2000), path))
    costs["Matrix of 30,000 × 5,000, refused"] = cost(partial(refuse, write_matrix(path, 30_000, 5000), path))
    for n_rows in (200_000, 2_000_000):
        write_export(path, n_rows)
        costs[f"Receptor export of {n_rows:,} rows × 50 columns"] = cost(partial(c2s.pp.read_bulk, {"blood": path}))
    publish("speed.md", "intake", pd.DataFrame(costs).T)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder, "clones.csv"))
