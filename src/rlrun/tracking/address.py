"""Parses and checks the address of an MLflow store, and keeps its credentials out of what is shown or saved."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlsplit

from rlrun.errors import Refusal
from rlrun.files import obstacle_to_writing, typed_path
from rlrun.tracking.inquiry import ask_mlflow

OFF = "none"
DEFAULT_STORE = "mlflow.db"

_SQLITE = "sqlite:///"
_SQLITE_HEADER = b"SQLite format 3\0"
_SQLITE_OPTIONS = re.compile(r"(\?\w+=[^/]*)?\Z")
_SERVER_SCHEME = re.compile(r"(https?|(postgresql|mysql|mssql)(\+\w+)?)://", re.I)
# Greedy up to the last "@", since a password that was not escaped may hold any character.
_LOGIN = re.compile(r"^(?P<scheme>[\w+.-]+:/+)?(?P<login>.*)@", re.DOTALL)
_SECRET_OPTION = re.compile(r"(?<=[?&])\w*(?:password|passwd|pwd|token|secret|odbc_connect)=([^&]*)&?", re.I)
_FORMS = (
    "Give a SQLite file (sqlite:///mlflow.db), a server (http://host:5000), a database "
    f"(postgresql://user@host/name), another address that MLflow accepts, or {OFF} to turn tracking off."
)


@dataclass(frozen=True)
class Address:
    """Where an MLflow store is: a SQLite file, a folder, a web or database server, or a hosted service."""

    # With its credentials, if it has any: for connecting, never for showing.
    private: str = field(repr=False)
    # By the user, in tracking.uri or MLFLOW_TRACKING_URI: neither the default nor read from a folder.
    is_given: bool = field(default=False, compare=False)

    @classmethod
    def of_file(cls, file: Path) -> "Address":
        """The address of the SQLite store in `file`."""
        return cls(f"{_SQLITE}{file.resolve()}")

    @property
    def public(self) -> str:
        """The address without its credentials, which is safe to save and to print."""
        return self.private if self.file else without_credentials(self.private)

    @property
    def file(self) -> Path | None:
        """The database file if the store is a SQLite one, else None."""
        if not self.private.startswith(_SQLITE):
            return None
        return Path(self.private.removeprefix(_SQLITE).removesuffix(self.sqlite_options))

    @property
    def sqlite_options(self) -> str:
        """The query at the end of a SQLite address, such as `?timeout=60`, or an empty string."""
        return _SQLITE_OPTIONS.findall(self.private)[0] or ""

    @property
    def folder(self) -> Path | None:
        """The store's folder if it is one of plain files, else None."""
        return Path(unquote(urlsplit(self.private).path)) if self.private.startswith("file:///") else None

    @property
    def is_web_server(self) -> bool:
        return self.private.startswith(("http://", "https://"))

    @property
    def is_database_server(self) -> bool:
        return bool(_SERVER_SCHEME.match(self.private)) and not self.is_web_server

    @property
    def is_hosted(self) -> bool:
        """Whether it is Databricks or a plug-in's store, which only MLflow can reach and which has its own UI."""
        return not (self.file or self.folder or _SERVER_SCHEME.match(self.private))

    def redact(self, text: str) -> str:
        """Another library's message, with this address's secrets taken out."""
        if self.file:
            return text
        login = match["login"] if (match := _LOGIN.match(self.private)) else ""
        user, _, password = login.partition(":")
        # A lone user name is a token, except to a database.
        secret = password or (None if self.is_database_server else user)
        text = text.replace(self.private, self.public)
        for word in filter(None, [secret, *_SECRET_OPTION.findall(self.private)]):
            text = text.replace(word, "***").replace(unquote(word), "***")
        return text


def without_credentials(uri: str) -> str:
    """`uri` with its login and secret options removed. It may be malformed, so that a refusal can quote it."""
    if uri.startswith((_SQLITE, "/", "./", "../", "file:")):
        return uri
    return _LOGIN.sub(r"\g<scheme>", _SECRET_OPTION.sub("", uri).rstrip("?&"))


def resolve_address(uri: str | None, cwd: Path) -> Address | None:
    """The store to use: `uri`, else MLFLOW_TRACKING_URI, else mlflow.db in `cwd`. None if tracking is turned off."""
    uri, origin = _choose(uri)
    if uri.lower() == OFF:
        return None
    try:
        address = _parse(uri.strip(), cwd)
        _require_accepted_by_mlflow(address)
    except (ValueError, OSError) as problem:
        value, reason = without_credentials(uri), str(problem).rstrip(".")
        raise Refusal(f"tracking.uri={value}{origin} cannot be used: {reason}.\n{_FORMS}") from None
    return replace(_with_credentials_from_environment(address, cwd), is_given=origin != " (the default)")


def current_address(uri: str | None, cwd: Path) -> Address | None:
    """The store that `resolve_address` would choose, without asking MLflow. A malformed address gives None."""
    uri, _ = _choose(uri)
    with suppress(ValueError, OSError):
        return None if uri.lower() == OFF else _parse(uri.strip(), cwd)
    return None


def _choose(uri: str | None) -> tuple[str, str]:
    """The address, and the words that tell where it came from."""
    if uri is not None:
        return uri, ""
    if from_environment := os.environ.get("MLFLOW_TRACKING_URI", "").strip():
        return from_environment, " (from MLFLOW_TRACKING_URI)"
    return DEFAULT_STORE, " (the default)"


def _with_credentials_from_environment(address: Address, cwd: Path) -> Address:
    """A saved config holds no credentials; MLFLOW_TRACKING_URI supplies them if it names the same server."""
    known = current_address(None, cwd)
    return known if known and known.public == address.private else address


def _require_accepted_by_mlflow(address: Address) -> None:
    """Which other kinds of store there are depends on MLflow's version, its settings and its plug-ins."""
    if address.folder:
        with TemporaryDirectory() as stand_in:  # Opening a folder would create it.
            ask_mlflow(Path(stand_in).as_uri())
    elif address.is_hosted:
        ask_mlflow(address.private)


def _parse(uri: str, cwd: Path) -> Address:
    if sqlite := re.match(r"sqlite(\+pysqlite)?:///", uri):
        return _parse_file(uri[sqlite.end() :], cwd)
    if not uri or uri.startswith("sqlite:"):
        raise ValueError("it is not an address of a known kind")
    if uri.endswith(".db") and not re.match(r"[\w+]+:/", uri):
        return _parse_file(uri, cwd)
    if _SERVER_SCHEME.match(uri):
        return _parse_server(uri)
    if re.fullmatch(r"([^/]*@)?[\w.-]+:\d+/?", uri):
        raise ValueError("a server's address starts with http:// or https://")
    if uri.startswith("file:"):
        return _parse_folder(unquote(urlsplit(uri).path), cwd)
    if uri in ("databricks", "databricks-uc", "uc") or re.match(r"[A-Za-z][\w+.-]*:", uri):
        return Address(uri)
    return _parse_folder(uri, cwd)


def _parse_file(name: str, cwd: Path) -> Address:
    options = Address(name).sqlite_options
    name = name.removesuffix(options)
    file = typed_path(name, cwd)
    if name == ":memory:" or "mode=memory" in options:
        raise ValueError("a store in memory would be lost")
    if "uri=true" in options:
        raise ValueError("write the file's plain path, without uri=true")
    if file.is_dir() or name.endswith("/"):
        raise ValueError("it is a folder, not a file")
    if file.exists():
        with file.open("rb") as content:
            if content.read(len(_SQLITE_HEADER)) not in (_SQLITE_HEADER, b""):
                raise ValueError(f"{file} is not a SQLite database")
    elif not (ancestor := next(parent for parent in file.parents if parent.exists())).is_dir():
        raise ValueError(f"{ancestor} is not a folder")
    return Address(Address.of_file(file).private + options)


def _parse_folder(name: str, cwd: Path) -> Address:
    folder = typed_path(name, cwd).resolve()
    if not folder.is_dir() and (obstacle := obstacle_to_writing(folder)):
        raise ValueError(f"{obstacle} is not a folder that can be written to")
    return Address(folder.as_uri())


def _parse_server(uri: str) -> Address:
    try:
        url = urlsplit(uri)
        sound = url.port != 0 and "@" not in url.path + url.fragment and not re.search(r"\s", uri)
    except ValueError:  # Its message may quote a part of the password.
        sound = False
    if not sound:
        raise ValueError("its host or port is malformed (in a password, write / ? # as %2F %3F %23)")
    uri = url.scheme + uri[len(url.scheme) :]  # in lower case
    if not url.scheme.startswith("http"):
        return Address(uri)  # A database on a Unix socket has no host.
    if not url.hostname:
        raise ValueError("it names no host")
    # What follows "#" is a page of the UI, as copied from a browser.
    return Address(uri.partition("#")[0].rstrip("/"))
