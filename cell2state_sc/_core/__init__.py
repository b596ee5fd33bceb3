"""The numerics. Nothing here knows AnnData: arrays in, arrays out."""
