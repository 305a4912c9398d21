"""Schedules: their form, their list, and what the front page says of them."""
