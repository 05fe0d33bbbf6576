import math
import struct
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobhost.cache.definitions import MirrorDefinition
from jobhost.cache.mirroring import keys
from jobhost.cache.mirroring.memory import Memory
from jobhost.cache.mirroring.source import Source
from jobhost.cache.mirroring.values import single_precision
from jobhost.problems import Misconfigured


def trusted_memory(limit=1 << 20):
    memory = Memory(limit)
    memory.trusted_until = math.inf
    return memory


@given(st.lists(st.text(":\\a\n"), min_size=1, max_size=4))
def test_a_key_splits_into_the_parts_that_made_it(parts):
    assert keys.split(keys.join(parts), ["column"] * len(parts)) == parts


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_a_float_has_one_spelling_and_loses_nothing(number):
    text = single_precision(repr(number))
    assert struct.pack("f", float(text)) == struct.pack("f", number)
    assert single_precision(f"{number:.8E}") == text


def test_a_value_read_before_an_invalidation_is_not_kept_after_it():
    memory = trusted_memory()
    generation = memory.generation
    memory.forget(["E1"])
    memory.keep("E1", b'"old"', generation)
    assert memory.find("E1") is None


def test_memory_is_bypassed_once_redis_has_not_been_heard_from():
    memory = trusted_memory()
    memory.keep("E1", b'"one"', memory.generation)
    assert memory.find("E1")() == "one"
    memory.trusted_until = 0
    assert memory.find("E1") is None


def test_memory_is_bounded_and_keeps_what_is_in_use():
    memory = trusted_memory(limit=1 << 20)
    tracemalloc.start()
    try:
        for number in range(5000):
            memory.keep(f"key {number}", b'{"id": "%d", "text": "%s"}' % (number, b"x" * 100), 0)
            assert memory.find("key 0")
        used, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert used < 1.1 * (1 << 20)
    assert memory.find("key 1") is None
    memory.keep("huge", b'"%s"' % (b"x" * (1 << 20)), 0)
    assert memory.find("huge") is None and memory.find("key 0")


def test_a_sources_password_with_an_unescaped_at_sign_is_not_shown():
    definition = MirrorDefinition.model_construct(name="codes", table="shop.code", key=("id",), source="shop")
    source = Source(definition, {"JOBHOST_CONNECTION_SHOP": "mysql://reader:p@ssword@127.0.0.1/shop"})
    with pytest.raises(Misconfigured, match="Percent-encode") as refusal:
        source.row(["1"], None)
    assert "ssword@" not in str(refusal.value)
