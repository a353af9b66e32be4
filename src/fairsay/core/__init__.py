"""The few types that every other package shares: items, requests, replies, models and errors."""
