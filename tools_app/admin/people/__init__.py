"""Pages for users and groups."""
