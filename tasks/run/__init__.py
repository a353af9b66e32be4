"""A run's state, and the one order of stages."""
