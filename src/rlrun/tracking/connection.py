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
    """Keep MLflow from importing heavy optional packages. Only for a process that does nothing but tracking."""
    if not address.is_hosted:  # A plug-in may need them.
        sys.modules.update(dict.fromkeys(_UNNEEDED_PACKAGES))  # type: ignore[arg-type]


def open_client(address: Address) -> "MlflowClient":
    """An MLflow client for the store. A SQLite store is first created, or repaired after a move, as needed."""
    from mlflow import MlflowClient

    if address.is_given or (address.file and not address.file.exists()):
        remember(address)
    if address.file is None:
        return MlflowClient(address.private)
    local_store.create_store(address.file)
    local_store.repair_artifact_paths(address.file)
    return MlflowClient(local_store.database_url(address.file) + address.sqlite_options)


def knock(address: Address) -> float:
    """Check that a server answers, as MLflow would retry for minutes. Returns the seconds that it asks to wait."""
    if address.is_web_server:
        return _probe_web_server(address)
    if address.is_database_server:
        import sqlalchemy

        sqlalchemy.create_engine(address.private, poolclass=sqlalchemy.NullPool).connect().close()
    return 0.0


def _probe_web_server(address: Address) -> float:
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
    """A one-line message for a failure of the store, free of credentials."""
    is_denied = getattr(error, "error_code", None) in ("UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED", "PERMISSION_DENIED")
    advice = f" {_CHECK_CREDENTIALS}" if is_denied and address.is_web_server else ""
    return f"MLflow at {address.public} failed: {reason_for(error, address)}.{advice}"


def reason_for(error: BaseException, address: Address) -> str:
    """The text of the innermost system error, else of `error`: "Connection refused" says more than its wrappers."""
    root = next((inner for inner in reversed(list(_causes(error))) if isinstance(inner, OSError)), error)
    return " ".join(address.redact(str(root)).split())[:_LONGEST_REASON].rstrip(".")


def is_server_error(error: BaseException) -> bool:
    """Whether it is a 5xx answer that MLflow did not retry. Exhausted retries have a system error as their cause."""
    from mlflow.exceptions import MlflowException

    if not isinstance(error, MlflowException) or any(isinstance(inner, OSError) for inner in _causes(error)):
        return False
    return bool(error.get_http_status_code() >= 500)


def _causes(error: BaseException) -> Iterator[BaseException]:
    while inner := error.__cause__ or error.__context__:
        yield (error := inner)
