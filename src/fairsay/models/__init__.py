"""Models: their identities, every backend, and the embedded engine."""
