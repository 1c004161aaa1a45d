from importlib.metadata import version
from types import SimpleNamespace

import pytest

from rlrun.errors import Refusal
from rlrun.tracking import check_tracking, resolve_address
from rlrun.tracking.names import valid_key

LENIENT_MLFLOW = pytest.mark.skipif(
    version("mlflow").startswith("3.10."), reason="it accepts a folder as a store, and a key that ends in a line break"
)


def test_the_key_beats_the_environment_which_beats_the_default(project, monkeypatch):
    assert resolve_address(None, project).file == project / "mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:5001/")
    assert resolve_address(None, project).public == "http://127.0.0.1:5001"
    assert resolve_address("other.db", project).file == project / "other.db"
    assert resolve_address("none", project) is None


@pytest.mark.parametrize("uri", ["sqlite:///a/b.db", "a/b.db", "./x/../a/b.db", "what? 50%20 @x#/b.db"])
def test_a_saved_file_address_means_the_same_from_any_folder(uri, project, tmp_path):
    address = resolve_address(uri, project)
    assert address.file.parent.parent == project
    assert resolve_address(address.public, tmp_path) == address


@pytest.mark.parametrize(
    "uri",
    [
        pytest.param("foo", marks=LENIENT_MLFLOW),
        *("", "127.0.0.1:5999", "localhost:5999", "htp://localhost"),
        *("sqlite://x.db", "sqlite:/x.db", "sqlite:///", "sqlite:///:memory:", "sqlite:///file:x.db?uri=true"),
        *("http://", "http://localhost:port", "http://localhost:99999", "http://[::1"),
        *("folder.db", "text.db", "text.db/below.db"),
    ],
)
def test_a_malformed_address_is_refused_by_name(uri, project):
    (project / "folder.db").mkdir()
    (project / "text.db").write_text("no database")
    with pytest.raises(Refusal, match=r"sqlite:///mlflow\.db") as refusal:
        resolve_address(uri, project)
    assert f"tracking.uri={uri} " in str(refusal.value)


@pytest.mark.parametrize(
    ("uri", "public"),
    [
        ("https://ann:s3cret@localhost/mlflow", "https://localhost/mlflow"),
        ("http://s3cret@localhost:5000", "http://localhost:5000"),
        ("postgresql+psycopg://ann:s3cret%40@localhost/db", "postgresql+psycopg://localhost/db"),
        ("postgresql://localhost/db?password=s3cret&port=1", "postgresql://localhost/db?port=1"),
    ],
)
def test_credentials_are_kept_for_connecting_only(uri, public, project):
    address = resolve_address(uri, project)
    assert (address.private, address.public) == (uri, public)
    assert "s3cret" not in repr(address) + address.redact(f"no answer from {uri}")


@pytest.mark.parametrize(
    "uri", ["htp://ann:s3cret@localhost", "ann:s3cret@localhost:1", "http://ann:s3cret/x@localhost"]
)
def test_a_refusal_quotes_no_credentials(uri, project):
    with pytest.raises(Refusal, match="localhost") as refusal:
        resolve_address(uri, project)
    assert "s3cret" not in str(refusal.value)


def test_the_environment_lends_its_credentials_to_the_same_server_only(project, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://ann:s3cret@localhost:1")
    assert resolve_address("http://localhost:1", project).private == "http://ann:s3cret@localhost:1"
    assert resolve_address("http://localhost:2", project).private == "http://localhost:2"


@pytest.mark.parametrize(
    "key",
    [
        "a/b",
        "größe: 1",
        "a@b",
        "x[0]",
        "",
        "/a",
        "a/",
        "a//b",
        "../a",
        "..a",
        ".",
        "k" * 251,
        pytest.param("a\n", marks=LENIENT_MLFLOW),
    ],
)
def test_keys_are_judged_as_mlflow_judges_them(key):
    from mlflow.exceptions import MlflowException
    from mlflow.utils.validation import _validate_metric

    _validate_metric(valid_key(key), 0.0, 0, 0)
    if valid_key(key) != key:
        with pytest.raises(MlflowException):
            _validate_metric(key, 0.0, 0, 0)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"tags": {"a@b": 1}}, "a@b"),
        ({"tags": {"rlrun.token": 1}}, "rlrun.token"),
        ({"tags": {"note": "x" * 5001}}, "tracking.tags.note"),
        ({"experiment": " "}, "tracking.experiment"),
    ],
)
def test_what_mlflow_would_reject_is_refused_at_the_start(change, named):
    settings = {"experiment": "größe", "run_name": None, "tags": {"team/a": 1}, "tensorboard": False, "wandb": False}
    check_tracking(SimpleNamespace(**settings))
    with pytest.raises(Refusal, match=named):
        check_tracking(SimpleNamespace(**settings | change))
