"""Changing the configuration: its history, manifests, and syncing sources."""
