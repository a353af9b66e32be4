"""The generation stages."""
