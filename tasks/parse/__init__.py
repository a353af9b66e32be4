"""Replies into traces."""
