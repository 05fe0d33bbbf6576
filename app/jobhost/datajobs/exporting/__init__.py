"""Writing a statement's result to files."""
