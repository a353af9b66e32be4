"""One module a corpus, named as in the catalogue, with a `read(path)` that holds its label rule."""
