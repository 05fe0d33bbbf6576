import re

from tests.support.basics import free_port, only_on, require, until
from tests.support.installation import Client
from tests.support.pages import submit

ALIVE = {
    "/overview": "1 mail failed",
    "/mail/failed": "typo@example.com",
    "/runs?state=succeeded&job=note-day": "/runs/",
    "/errors": "KeyError",
    "/checks": "storefront",
    "/alerts": "New error",
    "/loaded-files": "receipts-20250307.csv",
    "/cache/error_codes?key=E1": "Card declined",
    "/parked": "failed-payments",
    "/audit": "apply",
}


@only_on("sqlite")
def test_the_examples_run_and_fill_the_pages(installation):
    require("rabbitmq-server", "rabbitmq-server", "/usr/lib/rabbitmq/bin")
    port = free_port()
    demo = installation.start("python", "-m", "demo", "--port", str(port))
    try:
        password = until(lambda: demo.popen.poll() or re.search(r"password: (\S+)", demo.log), 160)[1]
        site = Client(f"http://127.0.0.1:{port}")
        submit(site, "/sign-in", username="admin", password=password)
        for path, words in ALIVE.items():
            until(lambda path=path, words=words: words in site.get(path).text, what=f"{words} on {path}")
        assert "Bank not reached since" in until(lambda: "since" in (text := site.get("/explain/E3").text) and text)
    finally:
        assert demo.stop() == 0, demo.log
