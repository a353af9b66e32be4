"""The workspace: Parquet parts, the call cache, checkers' files, migrations and exports."""
