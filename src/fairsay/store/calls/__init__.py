"""The call cache, and the budget for new calls."""
