"""Split a URL into an address, which may be shown and stored, and its credential, which may not."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from biaslab._errors import UserError

_SCHEME = re.compile(r"[A-Za-z][\w+.-]*://")
_HOST = r"(?P<host>\[[\w:%.]+\]|[\w.-]*)(?P<port>:\d*)?"
_QUERY = r"(?:\?(?P<query>.*))?"
_BY_THE_STANDARD = re.compile(rf"(?s)(?:(?P<user>[^/?#]*)@)?(?P<place>{_HOST}(?:/[^?]*)?){_QUERY}")
# People paste passwords with a bare / ? or #, at which the standard would end the host.
_BY_THE_LAST_AT = re.compile(rf"(?s)(?:(?P<user>.*)@)?(?P<place>[^?]*){_QUERY}")
_SECRET_KEY = r"[\w.-]*(?:pass|pwd|token|secret|key|sig|auth|cred|dsn|odbc_connect)[\w.-]*="
_UNCLEAR = (
    "An address seems to hold a password, and it is not clear where that ends. Write it in quotes "
    "as 'https://name:password@host/path', with %2F for a / in the password and %40 for other @s."
)


@dataclass(frozen=True, repr=False)
class Credential:
    """A token before the @ is a `name` with no password. `query` is as it was written."""

    name: str = ""
    password: str = ""
    query: str = ""

    def __bool__(self) -> bool:
        return bool(self.name or self.password or self.query)

    def put_into(self, address: str) -> str:
        user = quote(self.name, "") + (f":{quote(self.password, '')}" if self.password else "")
        place, _, options = address.partition("?")
        url = place.replace("://", f"://{user}@", 1) if user else place
        # SQLAlchemy would take what follows a bare @ for the host.
        query = "&".join(filter(None, [options, self.query])).replace("@", "%40")
        return f"{url}?{query}" if query else url


def is_http(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


def may_hold_credential(text: str) -> bool:
    """Whether any URL in the text might."""
    return "://" in text and bool(re.search(rf"(?i)://.*(?:@|[?&]{_SECRET_KEY})", text))


def split_credential(url: str) -> tuple[str, Credential]:
    """All of a web address's query counts as secret, since a token may have any name."""
    if not (scheme := _SCHEME.match(url.strip())):
        if may_hold_credential(url) or re.match(rf"(?i)(?![./]).*(?:@|[?&]{_SECRET_KEY})", url):
            raise UserError(_UNCLEAR)
        return url, Credential()
    parts = _parts(url.strip()[scheme.end() :])
    if is_http(scheme[0]) and not _BY_THE_STANDARD.fullmatch(parts["place"]):
        raise UserError(_UNCLEAR)  # As where YAML has cut it off at a comma.
    items = parts["query"].split("&") if parts["query"] else []
    options = [item for item in items if "=" in item and not re.match(_SECRET_KEY, item, re.I)]
    options = [] if is_http(scheme[0]) else options
    name, _, password = (parts["user"] or "").partition(":")
    secrets = "&".join(item for item in items if item not in options)
    address = scheme[0] + parts["place"] + (f"?{'&'.join(options)}" if options else "")
    return address, Credential(unquote(name), unquote(password), secrets)


def _parts(rest: str) -> re.Match[str]:
    """Where both readings are likely it refuses, as a guess could send a password to a stranger."""
    standard, last = _BY_THE_STANDARD.fullmatch(rest), _BY_THE_LAST_AT.fullmatch(rest)
    assert last is not None
    if standard is None or standard["user"] == last["user"]:
        return last
    is_host = bool(re.search(r"[.\[]|^localhost$", standard["host"]))
    is_path = rest.startswith("/") or (is_host and not (standard["user"] or standard["port"]))
    if is_path or ("@" not in standard["place"] and re.match(r"[\w.-]+=", standard["query"] or "")):
        return standard
    if is_host or (standard["user"] and not re.match(r"[^/]*[.:]|localhost", last["place"])):
        raise UserError(_UNCLEAR)
    return last
