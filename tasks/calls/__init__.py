"""The call cache, the jobs that fill it, and the budget."""
