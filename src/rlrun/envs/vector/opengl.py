"""Lets EnvPool's MuJoCo draw.

On Linux it looks for the system's OpenGL, and does not recognise the renamed copies that EnvPool's wheel links to.
The system's take their place if they are loaded before EnvPool is imported.
"""

import ctypes
import sys
from functools import cache


@cache
def load_opengl() -> str | None:
    """Load the system's OpenGL once. Returns None if MuJoCo can then draw, or else the reason why it cannot."""
    if sys.platform != "linux":
        return None
    if "envpool" in sys.modules:
        return "this process imported envpool before rlrun could load OpenGL. Use one that leaves the import to rlrun"
    try:
        for library in ("libEGL.so.1", "libOpenGL.so.0"):
            ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    except OSError:
        return "EGL is missing. On Debian, install libegl1, libopengl0 and libgl1-mesa-dri"
    return None
