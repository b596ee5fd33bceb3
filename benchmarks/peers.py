"""Time, peak memory and accuracy beside CoSpar and deeptime's KernelCCA: `python benchmarks/peers.py [FOLDER]`.

The peers are installed from PyPI into their own environment in FOLDER, which is made unless it is there.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil
from matplotlib import pyplot as plt
from report import DOCS, publish

SIZES = (1000, 3000, 10_000, 30_000, 100_000, 1_000_000)
MAX_SECONDS, MAX_GB = 180, 12
PEERS = ("cospar==0.5.0", "anndata<0.11", "pynndescent==0.5.13", "deeptime==0.5.0")


def peer_python(folder: Path) -> Path:
    python = folder.absolute() / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    if subprocess.run([python, "-c", "import cospar, deeptime"], capture_output=True).returncode:
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS], check=True)
    return python


def measure(python: Path, method: str, n_cells: int) -> dict | str:
    """The figures, or the cap that the method passed."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        command = [python, Path(__file__).resolve().with_name("methods.py"), method, str(n_cells)]
        process, start, peak = psutil.Popen(command, cwd=folder, stdout=output, stderr=output), time.time(), 0.0
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss / 1e9)
            if peak > MAX_GB or time.time() - start > MAX_SECONDS:
                process.kill()
                return f"over {MAX_GB} GB" if peak > MAX_GB else f"over {MAX_SECONDS} s"
            time.sleep(0.02)
        output.seek(0)
        lines = output.read().splitlines()
    if process.returncode and "MemoryError" in lines[-1]:
        return f"over {MAX_GB} GB"
    if process.returncode:
        raise RuntimeError("\n".join(lines[-20:]))
    return json.loads(lines[-1]) | {"gb": peak}


def plot(results: dict[tuple[str, int], dict | str]) -> None:
    figures = pd.DataFrame({run: found for run, found in results.items() if isinstance(found, dict)}).T
    figure, axes = plt.subplots(1, 3, figsize=(10, 3), layout="constrained")
    labels = {"seconds": "time (s)", "gb": "peak memory (GB)", "corrected": "corrected R² on hidden clones"}
    for ax, (column, label) in zip(axes, labels.items(), strict=True):
        for method in figures.index.unique(0):
            ax.plot(figures.loc[method, column], "o-", label=method)
        ax.set(xscale="log", yscale="linear" if column == "corrected" else "log", xlabel="cells", ylabel=label)
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].legend(frameon=False)
    figure.savefig(DOCS / "speed.png", dpi=130)


def main(folder: Path) -> None:
    peer, results, rows = peer_python(folder), {}, []
    pythons = {"cell2state": Path(sys.executable), "CoSpar": peer, "KernelCCA": peer}
    for n_cells in SIZES:
        for method, python in list(pythons.items()):
            found = results[method, n_cells] = measure(python, method, n_cells)
            if isinstance(found, str):
                del pythons[method]
                cells = [found, "", "", ""]
            else:
                if found["seconds"] > MAX_SECONDS / 9:  # The next size has three times the cells, and nine the pairs.
                    del pythons[method]
                cells = [f"{found[name]:.2f}".replace("-", "−") for name in ("seconds", "gb", "r2", "corrected")]
            rows.append([f"{n_cells:,}", method, *cells])
            print(*rows[-1], flush=True)
    columns = ["Cells", "Method", "Time (s)", "Peak memory (GB)", "R²", "Corrected R²"]
    publish("speed.md", "peers", pd.DataFrame(rows, columns=columns).set_index("Cells"))
    plot(results)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else ".venv-peers"))
