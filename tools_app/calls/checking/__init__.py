"""The rules that the gate applies to a call: its inputs, its approval and its limits."""
