"""Passages from a collection of documents, for the retrieval baselines."""
