"""Votes, scores and tables, in DuckDB SQL."""
