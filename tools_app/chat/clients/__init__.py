"""Talking to the AI SDK: what a client sends, and how it is shown messages."""
