"""Fixtures that tests of every part share."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["IAEVAL_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data_dir():
    """The public data, which is not part of the repository."""
    if not os.environ.get("IAEVAL_DATA"):
        pytest.skip("IAEVAL_DATA is not set")
    return Path(os.environ["IAEVAL_DATA"])


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("there is no GPU")


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, which reaches no host but this machine."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    flags = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)
