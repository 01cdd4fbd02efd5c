"""Installs a released commit of Mailward beside the current code, for the upgrade tests."""

import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.migrated import made_once
from tests.support.needs import program

ROOT = Path(__file__).parents[2]
# One commit for each format version. Add a line with every release.
RELEASES = {"0.1": "945832cf983c72e5b0b690dd8db4f2e00cc0889a"}


@dataclass
class Release:
    source: Path
    command: Path


def installed(version):
    """Return the release, which a test run installs only once."""
    folder = made_once(f"release-{version}", lambda folder: _install(version, folder))
    return Release(folder / "source", folder / "env/bin/mailward")


def _install(version, folder):
    """Install the release into a new virtualenv.

    The virtualenv borrows the test environment's libraries, so pip only has to add those that the
    release pins differently.
    """
    git = [program("git", "git"), "-C", ROOT]
    archive = subprocess.run([*git, "archive", RELEASES[version]], capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the git history back to release {version}: git fetch --unshallow")
    source, env = folder / "source", folder / "env"
    source.mkdir(parents=True)
    subprocess.run(["tar", "-xC", source], input=archive.stdout, check=True)
    venv.create(env)
    [site] = env.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = [env / "bin/python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--no-build-isolation", "-c", "constraints.txt", "."], cwd=source, check=True)


def current_command():
    return Path(sys.executable).with_name("mailward")
