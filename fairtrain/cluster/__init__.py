"""Rows on a Dask cluster. Only this folder imports dask, and only Dask input imports it."""
