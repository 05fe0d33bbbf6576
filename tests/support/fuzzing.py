"""Loaded by Schemathesis, which cannot make up a mail by itself."""

import schemathesis
from hypothesis import strategies as st

from tests.mail.samples import dsn

_report = dsn()
_damaged = st.builds(lambda at, junk: _report[:at] + junk + _report[at:], st.integers(0, len(_report)), st.binary())
schemathesis.openapi.media_type("message/rfc822", _damaged)
