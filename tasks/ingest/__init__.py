"""Corpora into Parquet."""
