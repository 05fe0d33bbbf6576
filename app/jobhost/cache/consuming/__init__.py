"""Taking messages from a queue, in order, and parking those that keep failing."""
