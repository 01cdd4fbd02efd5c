"""Installs a wheel of the checkout, offline, with only the libraries that the wheel asks for."""

import shutil
import subprocess
import sys
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


def install(folder):
    """Return the `mailward` command. A library that only the test tools bring is missing, as for a user."""
    source, env = folder / "source", folder / "env"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "mailward-data", "tests"))
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, source]
    subprocess.run(build, check=True, capture_output=True)
    shutil.rmtree(source)
    venv.create(env)
    pip = [sys.executable, "-m", "pip", "--python", env / "bin/python"]
    subprocess.run([*pip, "install", "--no-deps", "--no-index", *folder.glob("*.whl")], check=True)
    [site] = env.glob("lib/*/site-packages")
    [wheel] = metadata.distributions(path=[str(site)])
    for library in _required(wheel, "", set()):
        for top in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(library.locate_file(top))
    return env / "bin/mailward"


def _required(distribution, extra, seen):
    for wanted in map(Requirement, distribution.requires or []):
        if wanted.marker and not wanted.marker.evaluate({"extra": extra}):
            continue
        library = metadata.distribution(wanted.name)
        for its_extra in {"", *wanted.extras}:
            if (wanted.name, its_extra) not in seen:
                seen.add((wanted.name, its_extra))
                yield library
                yield from _required(library, its_extra, seen)
