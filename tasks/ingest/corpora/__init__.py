"""A module for each corpus that is no plain table, with a `read(path)` that holds its label rule."""
