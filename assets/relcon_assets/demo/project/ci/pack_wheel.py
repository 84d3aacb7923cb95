"""Packs the Python package and the libraries named on the command line into a wheel."""

import base64
import hashlib
import platform
import sys
import zipfile
from pathlib import Path

VERSION = "1.1.0"
TAG = f"py3-none-linux_{platform.machine()}"
INFO = f"warpkit-{VERSION}.dist-info"

paths = [Path("warpkit/__init__.py"), *map(Path, sys.argv[1:])]
members = {f"warpkit/{path.name}": path.read_bytes() for path in paths}
members[f"{INFO}/METADATA"] = f"Metadata-Version: 2.1\nName: warpkit\nVersion: {VERSION}\n".encode()
members[f"{INFO}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {TAG}\n".encode()

record = f"{INFO}/RECORD,,\n"
for name, content in members.items():
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    record += f"{name},sha256={digest},{len(content)}\n"
members[f"{INFO}/RECORD"] = record.encode()

Path("dist").mkdir(exist_ok=True)
with zipfile.ZipFile(f"dist/warpkit-{VERSION}-{TAG}.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
    for name, content in members.items():
        wheel.writestr(name, content)
