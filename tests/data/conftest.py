import pytest

from iaeval_captum.errors import in_command


@pytest.fixture(autouse=True)
def flags_in_messages():
    with in_command():
        yield


@pytest.fixture(scope="session")
def saved_as(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")

    def save(name, content):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder / name

    return save
