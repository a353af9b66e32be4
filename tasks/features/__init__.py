"""The features stage: one forward pass an item, with nothing generated."""
