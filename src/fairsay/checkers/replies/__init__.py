"""Reading what a model wrote: its outcome, its thinking, its fact and its verdict."""
