"""The workspace: Parquet parts, the journal and the call cache."""
