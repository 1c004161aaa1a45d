"""From a command line to a finished run: config, registry, run folder and MLflow."""
