"""From run folders to a conclusion: statistics, tables and figures."""
