"""Cuts a genome into chunks and runs them on Dask, in order and with few in flight."""
