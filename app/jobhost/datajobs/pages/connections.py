import time

from flask import Blueprint, current_app, request

from jobhost.datajobs import databases, transfer
from jobhost.problems import Problem
from jobhost.settings.connections import all_connections, find_connection
from jobhost.web import admin_only, render
from jobhost.web.layout import render_plain

pages = Blueprint("connections", __name__, url_prefix="/connections")


@pages.get("")
@admin_only
def overview() -> str:
    found = all_connections(current_app.config)
    return render("datajobs/templates/connections.html", connections=[found[name] for name in sorted(found)])


@pages.post("/test")
def test() -> str:
    began, failure = time.monotonic(), None
    try:
        connection = find_connection(current_app.config, request.args.get("name", ""))
        (databases if connection.kind == "database" else transfer).check(connection)
    except Problem as problem:
        failure = str(problem)
    return render_plain("datajobs/templates/connection_test.html", failure=failure, seconds=time.monotonic() - began)
