import re

from jobhost.problems import Invalid


def checked(name: str) -> str:
    """The name of a project or a check, which must be fit for a path."""
    if not re.fullmatch(r"\w[\w.:-]{0,99}", name):
        raise Invalid({"name": "use up to 100 letters, digits and . : - _, starting with a letter or a digit"})
    return name
