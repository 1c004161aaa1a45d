"""The process and the machine: cores, memory limits, signals, logging and the import path."""
