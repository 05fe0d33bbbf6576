from tests.support.basics import only_on

pytestmark = only_on("sqlite")

MAIL = {"from": "s@x.test", "to": "a@x.test"}


def test_too_many_json_values_are_refused_but_not_text_that_looks_like_them(api):
    assert api.post("/api/v1/messages", json=MAIL | {"tags": [0] * 300_000}).status_code == 413
    assert api.post("/api/v1/messages", json=MAIL | {"tags": [""] * 600_000}).status_code == 413
    assert api.post("/api/v1/messages", json=MAIL | {"text": '["a","\\",{' * 300_000}).status_code == 202
