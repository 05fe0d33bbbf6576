"""Real requests to real servers, judged one at a time."""

import asyncio
import gzip
import ssl
from datetime import timedelta

import pytest
import trustme

from jobhost.checks.definition import Definition
from jobhost.checks.probe import probe
from jobhost.db import now
from tests.support.basics import free_port
from tests.support.site import Site

CA = trustme.CA()


def ask(url, address=None, **fields):
    context = ssl.create_default_context()
    CA.configure_trust(context)
    return asyncio.run(probe(Definition(url=url, **{"timeout": 60, **fields}), address, context, {}))


@pytest.mark.parametrize(
    ("answer", "fields", "fault"),
    [
        (204, {}, None),
        (503, {}, "The answer was 503 Service Unavailable."),
        (401, {"expect_status": 401}, None),
        (200, {"expect_status": [301, 302]}, "The answer was 200 OK."),
        ((302, b"", {"Location": "/"}), {"expect_status": 302, "follow_redirects": False}, None),
        ((302, b"", {"Location": "/"}), {}, "There were more than 20 redirects."),
        ((302, b"", {"Location": "ftp://127.0.0.1/"}), {}, "A redirect leads to something that is not an HTTP URL."),
        ((200, b"all is OK"), {"expect_text": "OK"}, None),
        ((200, b"sorry"), {"expect_text": "OK"}, "The body does not contain “OK”."),
        ((200, b"NOT OK"), {"expect_text": "OK", "match": "whole"}, "The body is not “OK”."),
        ((200, b"\xef\xbb\xbfOK\r\n"), {"expect_text": "OK", "match": "whole"}, None),
        ((200, gzip.compress(b"OK"), {"Content-Encoding": "gzip"}), {"expect_text": "OK"}, None),
        ((200, gzip.compress(b" " * 2**25, 1), {"Content-Encoding": "gzip"}), {}, "The body is larger than 5 MB."),
        ((200, b"cut", {"Content-Length": 99}), {}, "The body was cut short, or is damaged."),
        ((200, b"", {"Content-Length": 2**40}), {"method": "HEAD"}, None),
        ((200, b"", {"Content-Security-Policy": "x" * 20_000}), {}, None),
        (None, {}, "The server closed the connection before it had answered."),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_answer_is_judged(site, answer, fields, fault):
    site.answer = lambda _: answer
    assert ask(site.url, **fields).fault == fault


@pytest.mark.parametrize(
    ("text", "encoding", "header", "head"),
    [
        ("服務正常", "big5", "; charset=big5", ""),
        ("服務正常", "gbk", "", '<meta http-equiv="Content-Type" content="text/html; charset=gb2312">'),
        ("正常①", "cp932", "", "<META CHARSET=Shift_JIS>"),
        ("5 €", "cp1252", "; charset=ISO-8859-1", "<meta charset=utf-8>"),
        ("café", "utf-8", "; charset=hex", ""),
        ("café", "utf-16", "", ""),
    ],
)
def test_text_is_found_in_a_legacy_encoding(site, text, encoding, header, head):
    site.answer = lambda _: (200, f"{head}<p>{text}".encode(encoding), {"Content-Type": f"text/html{header}"})
    assert ask(site.url, expect_text=text).fault is None


def test_one_deadline_covers_a_dripping_body_and_a_cap_an_endless_one(site):
    def pour(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        while not site.closing.wait(0.05 if request.path == "/drip" else 0):
            request.wfile.write(b"x" if request.path == "/drip" else b"x" * 65536)

    site.answer = pour
    assert ask(f"{site.url}drip", timeout=0.3).fault == "No complete answer came within 0.3 s."
    assert ask(f"{site.url}flood").fault == "The body is larger than 5 MB."


def test_a_slow_answer_and_a_closed_port(site):
    site.answer = lambda _: site.closing.wait(0.05) or 200
    assert "may take 0.01 s" in ask(site.url, max_time=0.01).fault
    assert ask(f"http://127.0.0.1:{free_port()}/").fault == "Cannot connect to 127.0.0.1: Connection refused."


def test_a_redirect_carries_cookies_and_the_next_check_starts_without(site):
    def gate(request):
        return 200 if request.headers["Cookie"] else (302, b"", {"Location": "/in", "Set-Cookie": "seen=1"})

    site.answer = gate
    assert [ask(site.url).fault for _ in range(2)] == [None, None]
    assert [each.path for each in site.requests] == ["/", "/in"] * 2


def test_a_server_is_asked_by_address_under_the_sites_name():
    with Site(certificate=CA.issue_cert("shop.test")) as server:
        server.answer = lambda request: (
            200 if request.path == "/en" else (301, b"", {"Location": "https://shop.test/en"})
        )
        assert ask("https://shop.test/", f"127.0.0.1:{server.port}").fault is None
        assert [each.headers["Host"] for each in server.requests] == ["shop.test"] * 2
        assert "Hostname mismatch" in ask("https://blog.test/", f"127.0.0.1:{server.port}").fault


def test_certificates_are_verified_unless_the_check_says_otherwise():
    expired = CA.issue_cert("127.0.0.1", not_after=now() - timedelta(days=1))
    with Site(certificate=expired) as old, Site(certificate=trustme.CA().issue_cert("127.0.0.1")) as stranger:
        assert ask(old.url).fault == "The certificate of 127.0.0.1 is not valid: certificate has expired."
        assert "is not valid" in ask(stranger.url).fault
        assert ask(stranger.url, verify_tls=False).fault is None
