"""Arrays, and passes over the cells in threads or on Dask."""
