"""How tools are used, in daily totals that hold no contents: ended calls, refusals and tokens."""
