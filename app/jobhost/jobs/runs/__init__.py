"""The life of a run: queued, begun on a thread, ended, and in the end purged."""
