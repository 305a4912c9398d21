"""Talking to an agent's model: what it is given, and what we make of its reply."""
