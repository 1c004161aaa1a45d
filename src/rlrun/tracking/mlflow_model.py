"""An ONNX policy as an MLflow model, which `mlflow.pyfunc.load_model` runs without rlrun or torch."""

import os
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import onnx

from rlrun.deploy.export import dtype_of, shape_of
from rlrun.tracking.store import PRIVATE_BY_DEFAULT


def save_mlflow_model(model: onnx.ModelProto, folder: Path) -> None:
    """Write an ONNX policy to `folder` as an MLflow model, with its signature and its pip requirements."""
    for name, value in PRIVATE_BY_DEFAULT.items():
        os.environ.setdefault(name, value)
    import mlflow.onnx
    from mlflow.models import ModelSignature
    from mlflow.types import Schema, TensorSpec

    def schema(ends: Iterable[onnx.ValueInfoProto]) -> Schema:
        return Schema([TensorSpec(dtype_of(end), (-1, *shape_of(end)), end.name) for end in ends])

    mlflow.onnx.save_model(
        model,
        str(folder),
        signature=ModelSignature(schema(model.graph.input), schema(model.graph.output)),
        # Given, because MLflow would infer them by loading the model in another process.
        pip_requirements=[f"{package}=={version(package)}" for package in ("onnx", "onnxruntime")],
        onnx_execution_providers=["CPUExecutionProvider"],
        save_as_external_data=False,
    )
