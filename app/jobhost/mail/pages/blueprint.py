from flask import Blueprint

from jobhost.web import visitor

pages = Blueprint("mail", __name__, url_prefix="/mail")


def actor() -> str:
    return visitor().name or "an admin"
