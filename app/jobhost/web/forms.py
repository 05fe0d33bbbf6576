"""Reading a form or a query string into the model that validates it. A blank field counts as absent."""

from collections.abc import Mapping
from typing import Any, TypeVar

from flask import request
from pydantic import BaseModel

from jobhost.problems import naming_fields

Model = TypeVar("Model", bound=BaseModel)


def read_form(model: type[Model], **overrides: Any) -> Model:
    return _read(model, {**request.form.to_dict(), "csrf_token": None, **overrides})


def read_query(model: type[Model], **overrides: Any) -> Model:
    return _read(model, {**request.args.to_dict(), **overrides})


def _read(model: type[Model], values: Mapping[str, Any]) -> Model:
    with naming_fields():
        return model.model_validate({name: value for name, value in values.items() if value not in ("", None)})
