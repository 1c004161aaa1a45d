"""From overrides and YAML files to checked settings, without importing torch."""
