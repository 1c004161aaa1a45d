"""From checked settings to a finished run: planning it, building its parts, resuming it and loading its policy."""
