"""RabbitMQ consumers, and the two-level cache that Canal's change events keep current."""

from jobhost.cache.declarations import Cache
from jobhost.cache.mirror import Mirror

__all__ = ["Cache", "Mirror"]
