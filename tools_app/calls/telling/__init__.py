"""What a client, a model and a person are each told about a call."""
