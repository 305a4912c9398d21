"""Calls that are made at set times: when a schedule is due, what it sends, and making its one call."""
