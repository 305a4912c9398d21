"""Background work that no request asks for: the sweeper, totals, and deleting old records."""
