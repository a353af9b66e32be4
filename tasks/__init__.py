"""One package a stage, over `models`, `store` and `method`."""
