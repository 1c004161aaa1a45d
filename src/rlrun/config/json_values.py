"""Settings in JSON, which holds fewer kinds of value than a config does."""

import json
from typing import Any

from rlrun.config.trees import written


def json_safe(value: Any) -> Any:
    """A setting as it is or, if JSON cannot hold it (infinity, for one), as it is typed on the command line."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (ValueError, TypeError):
        return written(value)
