"""Sign-in, API keys, page layout, paging, error replies and OpenAPI."""

from jobhost.web.api import Api, caller
from jobhost.web.forms import read_form, read_query
from jobhost.web.guard import admin_only, visitor
from jobhost.web.layout import Link, Notice, Section, flash, go_to, render, url
from jobhost.web.paging import Page, PageQuery, fetch_page
from jobhost.web.site import Site

__all__ = [
    "Api",
    "Link",
    "Notice",
    "Page",
    "PageQuery",
    "Section",
    "Site",
    "admin_only",
    "caller",
    "fetch_page",
    "flash",
    "go_to",
    "read_form",
    "read_query",
    "render",
    "url",
    "visitor",
]
