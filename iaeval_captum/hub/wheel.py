"""A wheel of the installed package, so that publishing needs no checkout."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from build import ProjectBuilder

from iaeval_captum.errors import trying
from iaeval_captum.hub import PACKAGE, PACKAGED, space_files
from iaeval_captum.modules import NAMES
from iaeval_captum.version import __version__

WHEEL_NAME = f"{PACKAGE.name}-{__version__}-py3-none-any.whl"

#: Where an installed package keeps the files from the top of the checkout.
_PROJECT = PACKAGE / "hub" / "project"


def _copy_sources(root: Path) -> None:
    """Lay the package out as in a checkout."""
    added = shutil.ignore_patterns(".*", "__pycache__", PACKAGED.name, _PROJECT.name)
    shutil.copytree(PACKAGE, root / PACKAGE.name, ignore=added)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy((_PROJECT if _PROJECT.is_dir() else PACKAGE.parent) / name, root)
    for name in NAMES:
        (folder := root / "evaluate_modules" / name).mkdir(parents=True)
        for file in space_files(name):
            shutil.copy(file, folder)


def build_wheel() -> bytes:
    """The same files give the same bytes. Nothing is downloaded."""
    with TemporaryDirectory() as folder, trying("build the package's wheel"):
        _copy_sources(Path(folder))
        return Path(ProjectBuilder(folder).build("wheel", Path(folder, "dist"))).read_bytes()
