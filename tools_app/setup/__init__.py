"""Changing the configuration. Every door saves through `writer.py`."""
