"""Keep the passwords that addresses may hold out of messages and stored files."""

import re


def without_password(uri: str) -> str:
    return re.sub(r"(://[^/:@]*):[^/]*@", r"\1:***@", uri)
