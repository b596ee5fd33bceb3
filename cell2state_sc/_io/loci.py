"""The chain of a receptor that a gene, a label or the name of a column speaks of."""

import re

import pandas as pd

_LOCUS_OF_WORD = {"ALPHA": "TRA", "BETA": "TRB", "GAMMA": "TRG", "DELTA": "TRD", "HEAVY": "IGH", "KAPPA": "IGK"}
_LOCUS_OF_WORD |= {"LAMBDA": "IGL", "LIGHT": "VJ"}
# The names of the arms are scirpy's.
_ARM_OF_LOCUS = dict.fromkeys(["TRB", "TRD", "IGH"], "VDJ") | dict.fromkeys(["TRA", "TRG", "IGK", "IGL"], "VJ")
_CHAIN = re.compile(rf"(?<![A-Z])(T(?:C?R)[ABGD]|IG[HKL]|VD?J|{'|'.join(_LOCUS_OF_WORD)})(?![A-UW-Z])")
_GENE = re.compile(r"[HM]?(TC?R[ABGD](?=[VJC])|IG[HKL](?=[VJCMDGAE]))")  # iRepertoire starts with the species.


def chain_in(name: object) -> str:
    """Or nothing."""
    spelled = re.sub(r"(?i)^(cdr3|tcr)(?=[a-z]{4})", "", str(name)).upper()
    if found := _GENE.match(str(name).upper()) or _CHAIN.search(spelled):
        return _LOCUS_OF_WORD.get(found[1], found[1].replace("TCR", "TR"))
    short = re.match(r"(?i)(?:cdr3|tcr)[._ ]?([ab])(?![a-z])", str(name))
    return f"TR{short[1].upper()}" if short else ""


def checked(chain: str | None) -> str | None:
    if chain is not None and chain_in(chain) not in _ARM_OF_LOCUS:
        raise ValueError(f"`chain` must be a receptor chain, such as 'TRB', 'TRA' or 'IGH', not {chain!r}.")
    return chain and chain_in(chain)


def named_after(columns: list[pd.Series], chain: str | None) -> list[pd.Series]:
    """All columns if no chain is asked for."""
    found = [
        values for values in columns if chain is None or chain_in(values.name) in (chain, _ARM_OF_LOCUS.get(chain))
    ]
    if not found:
        raise ValueError(
            f"`chain`: nothing says which barcodes are {chain!r}. The table needs a column 'chain' or 'locus', or the "
            f"chain in the name of a column. Those of the barcodes are {[values.name for values in columns]}."
        )
    return found
