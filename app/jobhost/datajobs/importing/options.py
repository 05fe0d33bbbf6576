from typing import Literal

from pydantic import Field

from jobhost.datajobs.step import Delimiter, Encoding, RemotePath
from jobhost.fields import Input, Label, Line

DateOrder = Literal["dmy", "mdy", "ymd"]


class Source(Input):
    connection: Label
    path: RemotePath = Field(description="A file, or a pattern with * and ? in its last part.")
    encoding: Encoding | None = Field(default=None, description="The default is UTF-8. Nothing is guessed.")
    optional: bool = Field(default=False, description="With no such file, succeed and do nothing.")
    delimiter: Delimiter | None = Field(default=None, description="By default, the one that the header has.")
    sheet: Label | None = Field(default=None, description="By default, the first visible one.")
    header: list[Line] | None = Field(
        default=None, min_length=1, max_length=2000, description="The columns' names, for a file with no header."
    )
    footer_rows: int = Field(default=0, ge=0, le=1000, description="Rows to leave out at the end, such as a total.")
    date_order: DateOrder | None = Field(default=None, description="Settles a date such as 01/02/2024.")
    decimal: Literal[".", ","] | None = Field(default=None, description="Settles a number such as 1,234.")
    nulls: list[Line] = Field(default=[], max_length=20, description="Texts that stand for NULL, such as N/A.")
