"""The corpus catalogue, model presets, published figures and the sample."""
