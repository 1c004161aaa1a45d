"""Where an MLflow store is: checked at once, and with its credentials kept apart."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from rlrun.errors import Refusal
from rlrun.files import typed_path

OFF = "none"
DEFAULT_STORE = "mlflow.db"

_SQLITE = "sqlite:///"
_SQLITE_HEADER = b"SQLite format 3\0"
_SERVER_SCHEME = re.compile(r"https?|(postgresql|mysql|mssql)(\+\w+)?")
# Greedy up to the last "@", since a password that was not escaped may hold any character.
_LOGIN = re.compile(r"^(?P<scheme>[\w+]+:/+)?(?P<login>.*)@", re.DOTALL)
_SECRET_OPTION = re.compile(r"(?<=[?&])\w*(?:password|passwd|pwd|token|secret|odbc_connect)=([^&]*)&?", re.I)
_FORMS = (
    "Give a SQLite file (sqlite:///mlflow.db), a server (http://host:5000), "
    f"a database (postgresql://user@host/name), or {OFF} to turn tracking off."
)


@dataclass(frozen=True)
class Address:
    # With its credentials, if it has any: for connecting, never for showing.
    private: str = field(repr=False)

    @classmethod
    def of_file(cls, file: Path) -> "Address":
        return cls(f"{_SQLITE}{file.resolve()}")

    @property
    def public(self) -> str:
        """Absolute and free of credentials: safe to save and to print."""
        return self.private if self.file else without_credentials(self.private)

    @property
    def file(self) -> Path | None:
        """The database, if the store is a local one."""
        return Path(self.private.removeprefix(_SQLITE)) if self.private.startswith(_SQLITE) else None

    @property
    def is_web_server(self) -> bool:
        return self.private.startswith(("http://", "https://"))

    def redact(self, text: str) -> str:
        """Another library's message, with this address's secrets taken out."""
        if self.file:
            return text
        url = urlsplit(self.private)
        # A lone user name on a web server is a token.
        secret = url.password or (url.username if self.is_web_server else None)
        text = text.replace(self.private, self.public)
        for word in filter(None, [secret, *_SECRET_OPTION.findall(self.private)]):
            text = text.replace(word, "***").replace(unquote(word), "***")
        return text


def without_credentials(uri: str) -> str:
    """Works on malformed addresses too, so that a refusal can quote them."""
    if uri.startswith((_SQLITE, "/")):
        return uri
    return _LOGIN.sub(r"\g<scheme>", _SECRET_OPTION.sub("", uri).rstrip("?&"))


def resolve_address(uri: str | None, cwd: Path) -> Address | None:
    """`uri`, else MLFLOW_TRACKING_URI, else mlflow.db in `cwd`. None when tracking is turned off."""
    origin = ""
    if uri is None:
        uri, origin = os.environ.get("MLFLOW_TRACKING_URI", "").strip(), " (from MLFLOW_TRACKING_URI)"
        if not uri:
            uri, origin = DEFAULT_STORE, " (the default)"
    if uri.lower() == OFF:
        return None
    try:
        address = _parse(uri.strip(), cwd)
    except (ValueError, OSError) as problem:
        value = without_credentials(uri)
        raise Refusal(f"tracking.uri={value}{origin} cannot be used: {problem}.\n{_FORMS}") from None
    return _with_credentials_from_environment(address)


def _with_credentials_from_environment(address: Address) -> Address:
    """A saved config holds no credentials; MLFLOW_TRACKING_URI supplies them if it names the same server."""
    if address.file or address.private != address.public:
        return address
    try:
        known = _parse_server(os.environ.get("MLFLOW_TRACKING_URI", "").strip())
    except ValueError:
        return address
    return known if known.public == address.public else address


def _parse(uri: str, cwd: Path) -> Address:
    if uri.startswith(_SQLITE):
        return _parse_file(uri.removeprefix(_SQLITE), cwd)
    if uri.endswith(".db") and not re.match(r"sqlite:|[\w+]+:/", uri):
        return _parse_file(uri, cwd)
    return _parse_server(uri)


def _parse_file(name: str, cwd: Path) -> Address:
    file = typed_path(name, cwd)
    if name == ":memory:":
        raise ValueError("a store in memory would be lost")
    if re.search(r"\?\w+=", file.name):
        raise ValueError("a SQLite address takes no options")
    if file.is_dir() or name.endswith("/"):
        raise ValueError("it is a folder, not a file")
    if file.exists():
        with file.open("rb") as content:
            if content.read(len(_SQLITE_HEADER)) not in (_SQLITE_HEADER, b""):
                raise ValueError(f"{file} is not a SQLite database")
    elif not (ancestor := next(parent for parent in file.parents if parent.exists())).is_dir():
        raise ValueError(f"{ancestor} is not a folder")
    return Address.of_file(file)


def _parse_server(uri: str) -> Address:
    scheme, separator, _ = uri.partition("://")
    if not (separator and _SERVER_SCHEME.fullmatch(scheme)):
        raise ValueError("it is not an address of a known kind")
    try:
        url = urlsplit(uri)
        sound = url.port != 0 and "@" not in url.path + url.fragment and not re.search(r"\s", uri)
    except ValueError:  # Its message may quote a part of the password.
        sound = False
    if not sound:
        raise ValueError("its host or port is malformed (in a password, write / ? # as %2F %3F %23)")
    if not scheme.startswith("http"):
        return Address(uri)  # A database on a Unix socket has no host.
    if not url.hostname:
        raise ValueError("it names no host")
    # What follows "#" is a page of the UI, as copied from a browser.
    return Address(uri.partition("#")[0].rstrip("/"))
