"""Carries out a run from validated settings: `plan`, then `launch`, which calls `resolve` and `build` and trains."""
