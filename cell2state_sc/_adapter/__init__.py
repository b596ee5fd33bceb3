"""Between AnnData and the core: labels and matrices in, keys and the stored fit out."""
