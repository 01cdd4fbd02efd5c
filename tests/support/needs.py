"""Programs that some tests need and a developer's machine may lack."""

import os
import shutil
from pathlib import Path

import pytest


def program(name, package):
    """The program's path. Without it the test is skipped, with the package to install."""
    postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([*map(str, postgres), os.environ["PATH"], "/usr/sbin", "/usr/local/sbin"])
    return shutil.which(name, path=path) or pytest.skip(f"needs {name}: apt-get install {package}")
