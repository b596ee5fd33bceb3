"""Which arm and replicate each bulk sample belongs to."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from .. import _log
from .._adapter.clone_table import MAX_TABLE_SAMPLES, Table
from .._adapter.columns import Labels, listed, suggestion
from .headers import SUMMARIES, bare

WHOLE_STUDY = "all"  # the one replicate where none is given


def read(samples: Any, replicate_key: str | None) -> pd.DataFrame | None:
    """The text columns `arm` and `replicate`, indexed by sample. None stands for an arm of each sample.

    Where a sheet has no arms, each sample is one too.
    """
    if replicate_key is not None and not isinstance(samples, pd.DataFrame):
        raise TypeError(
            f"With `replicate_key`, `samples` must be a DataFrame that is indexed by sample, with the column "
            f"{replicate_key!r}."
        )
    if samples is None:
        return None
    if isinstance(samples, Mapping | pd.Series):
        samples = pd.Series(samples, dtype=object).to_frame("arm")
        if samples["arm"].map(pd.api.types.is_list_like).any():
            raise TypeError("`samples` must map each sample to one arm, as in {'D1': 'DMSO', 'D2': 'DMSO'}.")
    if not isinstance(samples, pd.DataFrame):
        raise TypeError(
            f"`samples` must map each sample to its arm, as in {{'D1': 'DMSO'}}, and is a {type(samples).__name__}."
        )
    names = Labels.of(samples.index.to_series(), ("",))
    if len(names.names) < max(len(samples), 1):
        raise ValueError(f"`samples` must name each sample once. It has {listed(samples.index)}.")
    sheet = pd.DataFrame({"replicate": WHOLE_STUDY}, index=pd.Index(names.names[names.codes], dtype=object))
    sheet["arm"] = sheet.index
    for field, name in {"arm": "arm" if "arm" in samples.columns else None, "replicate": replicate_key}.items():
        if name is None:
            continue
        if list(samples.columns).count(name) != 1:
            raise KeyError(f"`samples` needs one column {name!r}. Its columns are {listed(samples.columns)}.")
        labels = Labels.of(samples[name])
        if (labels.codes < 0).any():
            raise ValueError(f"`samples` gives no {name!r} for {listed(sheet.index[labels.codes < 0])}.")
        sheet[field] = labels.names[labels.codes]
    return sheet


def for_table(sheet: pd.DataFrame | None, in_table: Collection[str]) -> pd.DataFrame:
    if sheet is None:
        if totals := [name for name in in_table if bare(name) in SUMMARIES]:
            raise ValueError(
                f"The column {totals[0]!r} would pass for an arm. Map the samples to their arms in `samples`."
            )
        sheet = pd.DataFrame({"arm": list(in_table), "replicate": WHOLE_STUDY}, index=list(in_table))
    if unknown := [sample for sample in sheet.index if sample not in in_table]:
        raise KeyError(
            f"`samples` names {listed(unknown)}, which the table lacks.{suggestion(unknown[0], in_table)} Its samples "
            f"are {listed(in_table, 30)}. They must be the keys of a dict, or the index of a sheet."
        )
    if len(sheet) > MAX_TABLE_SAMPLES:
        raise ValueError(
            f"There are {len(sheet):,} samples ({listed(sheet.index, 3)}), and the limit is {MAX_TABLE_SAMPLES}. If "
            "these are barcodes, transpose the table. Otherwise choose some with `samples`."
        )
    if left_out := [sample for sample in in_table if sample not in sheet.index]:
        _log.info(f"left out {listed(left_out)}, which `samples` does not list")
    return sheet


def for_replicates(table: Table, with_clones: list[str]) -> Table:
    """Without the samples of replicates that adata lacks."""
    if table.replicate_key is None:
        return table
    replicates = table.groups(table.replicate_key)
    is_known = replicates.mask(*with_clones)
    strangers = listed(name for name in replicates.names if name not in with_clones)
    if not is_known.any():
        raise ValueError(
            f"`samples` has the replicates {strangers}, and adata's clones are in {listed(with_clones)}. "
            "Mice that share one pool of clones are no replicates: leave `replicate_key` out."
        )
    if not is_known.all():
        _log.warn(
            f"adata has no clone in the replicates {strangers}, so their samples {listed(table.var.index[~is_known])} "
            f"are left out. Its replicates are {listed(with_clones)}."
        )
    if unsampled := [name for name in with_clones if name not in replicates.names]:
        _log.warn(f"`samples` has no sample of the replicates {listed(unsampled)}, so their cells get no counts.")
    return table.select(is_known)
