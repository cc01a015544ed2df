"""The wheel that is published with the Spaces."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from iaeval_captum.hub.wheel import WHEEL_NAME, build_wheel

REBUILD = """
import pathlib, sys
from importlib.metadata import requires
from iaeval_captum import hub
from iaeval_captum.hub import wheel

assert hub.PACKAGED.is_relative_to(pathlib.Path.cwd())
assert all(file.is_relative_to(hub.PACKAGED) for file in hub.space_files("stability"))
assert wheel.build_wheel() == pathlib.Path(sys.argv[1]).read_bytes()
print(*(line for line in requires("iaeval-captum") if "extra ==" not in line), sep="\\n")
"""


def test_pip_installs_it_and_the_installed_package_gives_the_same_wheel(hub):
    wheel, site = hub.home / WHEEL_NAME, hub.home / "site"
    wheel.write_bytes(build_wheel())
    install = "-m", "pip", "--isolated", "install", "--no-deps", "--no-index", "--no-compile"
    hub.finish(hub.python(*install, "--disable-pip-version-check", "--target", site, wheel))
    assert (site / "bin" / "iaeval").exists()
    assert not (site / "evaluate_modules").exists()
    output = hub.finish(hub.python("-c", REBUILD, wheel, PYTHONPATH=str(site)))
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    needed = project["project"]["dependencies"]
    assert set(map(Requirement, output.splitlines())) == set(map(Requirement, needed))
