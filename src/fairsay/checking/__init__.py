"""A user's rows to their results, with the call cache around them or with models that stay loaded."""
