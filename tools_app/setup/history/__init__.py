"""The history of configuration: the versions of a row, the changes between them, and going back."""
