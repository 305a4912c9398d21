"""Whose approval a call needs, what people have decided about it, and what they have corrected."""
