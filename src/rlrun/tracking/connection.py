"""Opening a store of each kind, and what to say when one fails."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rlrun.errors import RunFailure
from rlrun.tracking import local_store
from rlrun.tracking.address import Address
from rlrun.tracking.known_stores import remember

if TYPE_CHECKING:
    from mlflow import MlflowClient

# MLflow imports these if it can, which costs a second and 80 MB, but tracks without them.
_UNNEEDED_PACKAGES = ("pandas", "pyarrow", "scipy", "sklearn", "torch")
_LONGEST_REASON = 700
_CHECK_CREDENTIALS = (
    "Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, MLFLOW_TRACKING_TOKEN, "
    "or the login in MLFLOW_TRACKING_URI."
)


def hide_unneeded_packages(address: Address) -> None:
    """For a process that does nothing but talk to MLflow."""
    if not address.is_hosted:  # A plug-in may need them.
        sys.modules.update(dict.fromkeys(_UNNEEDED_PACKAGES))  # type: ignore[arg-type]


def open_client(address: Address) -> "MlflowClient":
    from mlflow import MlflowClient

    if address.is_given or (address.file and not address.file.exists()):
        remember(address)
    if address.file is None:
        return MlflowClient(address.private)
    local_store.create_store(address.file)
    local_store.repair_artifact_paths(address.file)
    return MlflowClient(local_store.database_url(address.file) + address.sqlite_options)


def knock(address: Address) -> float:
    """Fail at once where MLflow would retry for minutes. Returns the seconds that a busy server asks to wait."""
    if address.is_web_server:
        return _knock_on_web_server(address)
    if address.is_database_server:
        import sqlalchemy

        sqlalchemy.create_engine(address.private, poolclass=sqlalchemy.NullPool).connect().close()
    return 0.0


def _knock_on_web_server(address: Address) -> float:
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.rest_utils import http_request
    from urllib3 import Retry

    response = http_request(
        get_default_host_creds(address.private),
        "/api/2.0/mlflow/experiments/search?max_results=1",
        "GET",
        max_retries=0,
        retry_codes=(),
        respect_retry_after_header=False,
    )
    if response.status_code == 401:
        raise RunFailure(f"MLflow at {address.public} rejects the credentials (401). {_CHECK_CREDENTIALS}")
    return Retry().get_retry_after(response.raw) or 0.0


def explain(error: BaseException, address: Address) -> str:
    """One line, free of credentials."""
    is_denied = getattr(error, "error_code", None) in ("UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED", "PERMISSION_DENIED")
    advice = f" {_CHECK_CREDENTIALS}" if is_denied and address.is_web_server else ""
    return f"MLflow at {address.public} failed: {reason_for(error, address)}.{advice}"


def reason_for(error: BaseException, address: Address) -> str:
    """The innermost system error, if any: "Connection refused" says more than the layers around it."""
    root = next((inner for inner in reversed(list(_causes(error))) if isinstance(inner, OSError)), error)
    return " ".join(address.redact(str(root)).split())[:_LONGEST_REASON].rstrip(".")


def is_server_error(error: BaseException) -> bool:
    """A 5xx answer that MLflow did not retry. When its retries run out, a system error is the cause."""
    from mlflow.exceptions import MlflowException

    if not isinstance(error, MlflowException) or any(isinstance(inner, OSError) for inner in _causes(error)):
        return False
    return bool(error.get_http_status_code() >= 500)


def _causes(error: BaseException) -> Iterator[BaseException]:
    while inner := error.__cause__ or error.__context__:
        yield (error := inner)
