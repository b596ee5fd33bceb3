"""Where the public files come from, and where they are kept."""

import os
import warnings
from pathlib import Path

from anndata import AnnData, OldFormatWarning, read_h5ad

from .. import _log

_COSPAR = "ShouWenWang-Lab/cospar/a06d640cb08fb95b739d72118afc5bd413727588/tests/data"
_MEGATRON = "pinellolab/MEGATRON/858f91f4dbc879dad76e48a0961ca34c247aa935/datasets/kleinlab"
_SCSEQ = (
    "SZ-yang/SCSeq_LineageBarcoding/205eb1c493575d0d3200a75b017b2efc61f08cfd/SCLineage_ConstrativeLearning/helper/biddy"
)
_SCIB = "theislab/scib/cd67913396b4c0430710b3d90f1d1841f5fa4468/scib/resources"
_GSEAPY = "zqfang/GSEApy/08cb2b689def365f7dee1f5da50c49d3a149cf5a/tests/extdata"
_COSPAR_FILES = "https://wangshouwen.lab.westlake.edu.cn/app/filebrowser/api/public/dl/rLFbKIvS"

# File name: folder on GitHub, SHA-256.
PINNED = {
    "test_adata_preprocessed.h5ad": (_COSPAR, "3c9a5d728f402ff2b87cfecb3cd6639a7fa342fe3a7d44ad57ac526a5ef674af"),
    "cell_metadata_in_vitro.txt.gz": (_MEGATRON, "4cbd33606567392e3419872f93f902485e5187a2532310ebaa6f375171663df6"),
    "clone_annotation_in_vitro.npz": (_MEGATRON, "c95744c1cdaf60e9b4cf6c1876a4d744004ae30f836ca5ba132ebca1ab232980"),
    "coordinates_in_vitro.txt.gz": (_MEGATRON, "8e03e1d47ce124766a14ee8181fab20298852c7b962ac637b098d264e0fdbafb"),
    "Biddy_scvi_test.h5ad": (_SCSEQ, "ed32205362303f270aca39c1e1e6b3c5a341d4b90acbfe93597510f7b98d44f5"),
    "cell_cycle_genes_homo_sapiens.tsv": (_SCIB, "8e9114796c08ae8c1204e4d6a7d67a4640539168d4aea09e48df20084bb8e51e"),
    "cell_cycle_genes_mus_musculus.tsv": (_SCIB, "5540202c5e37d430314b7d8c2efad7692284ec424bdc120b073226e0ab54dd36"),
    "h.all.v7.0.symbols.gmt": (_GSEAPY, "4803c09aae50bbd96d53fc681bd5545a4c89278993c15145dd7b7c994f893516"),
}
# No hash of these is known.
FULL = {
    "LARRY_adata_preprocessed.h5ad": f"{_COSPAR_FILES}/LARRY_adata_preprocessed.h5ad",
    "Biddy_full.h5ad": "https://ndownloader.figshare.com/files/25503773",
}


def fetch(name: str) -> Path:
    """The file in the folder `CELL2STATE_DATA`, else in the user's cache. It is downloaded if it is not there."""
    import h5py

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")  # in a notebook without widgets
        import pooch

    folder = Path(os.environ.get("CELL2STATE_DATA") or pooch.os_cache("cell2state_sc")).expanduser()
    place, sha256 = PINNED.get(name, (None, None))
    url, path = FULL.get(name) or f"https://raw.githubusercontent.com/{place}/{name}", folder / name
    is_new = not path.exists()
    if is_new:
        try:
            pooch.retrieve(url, sha256, fname=name, path=folder, progressbar=_log.verbose())
        except OSError as error:
            raise OSError(
                f"Could not download {url}. Save it as {path}, or set CELL2STATE_DATA to a folder that has it."
            ) from error
    if (pooch.file_hash(str(path)) != sha256) if sha256 else not h5py.is_hdf5(path):
        if is_new:
            path.unlink()
            raise OSError(f"{url} did not answer with an h5ad file. Try again, or download it in a browser as {path}.")
        raise OSError(f"{path} is not the file at {url}. Delete it, and it is downloaded again.")
    return path


def read(name: str) -> AnnData:
    with warnings.catch_warnings():
        for category in (OldFormatWarning, FutureWarning):  # The files come from old versions of anndata.
            warnings.simplefilter("ignore", category)
        return read_h5ad(fetch(name))
