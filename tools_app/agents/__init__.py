"""Reading the configuration: what an agent offers to whom, and with what settings."""
