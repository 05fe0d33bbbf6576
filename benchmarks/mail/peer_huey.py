"""Flask and Huey, as a careful user would write them: the quicker MIME classes and kept connections."""

import os
import smtplib
import threading
from email.header import Header
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from email.utils import formatdate, make_msgid

from flask import Flask, request
from huey import SqliteHuey

from benchmarks.mail.workload import SENDER

app = Flask(__name__)
queue = SqliteHuey(filename="peer.sqlite", timeout=30)
local = threading.local()


@queue.task()
def send(m: dict) -> None:
    mime = MIMEMultipart("alternative")
    mime["From"], mime["To"], mime["Subject"] = SENDER, m["to"][0], Header(m["subject"], "utf-8")
    mime["Date"], mime["Message-ID"] = formatdate(), make_msgid(domain="example.com")
    mime.attach(MIMEText(m["text"], "plain", "utf-8"))
    mime.attach(MIMEText(m["html"], "html", "utf-8"))
    if not hasattr(local, "smtp"):
        local.smtp = smtplib.SMTP("127.0.0.1", int(os.environ["RELAY_PORT"]), "peer.test")
    local.smtp.send_message(mime)


@app.post("/api/v1/messages")
def accept() -> tuple[dict, int]:
    return {"id": send(request.json).id}, 202
