"""CUDA primitives, through ctypes."""

import ctypes
from pathlib import Path

library = ctypes.CDLL(str(Path(__file__).with_name("libwarpkit.so")))
