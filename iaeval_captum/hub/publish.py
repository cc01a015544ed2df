"""Uploading each module as a Space, with the wheel that it installs."""

import re
from dataclasses import dataclass
from hashlib import sha256

from huggingface_hub import CommitOperationAdd, HfApi, get_token, hf_hub_url
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from iaeval_captum import __version__
from iaeval_captum.errors import InputError, trying
from iaeval_captum.hub.folders import space_files
from iaeval_captum.hub.wheel import WHEEL_NAME, build_wheel
from iaeval_captum.modules import NAMES, NAMESPACE

_CHECKOUT = re.compile(r"^\.\./\.\.(\[.*\])?$", re.MULTILINE)


@dataclass(frozen=True)
class Space:
    repo: str
    files: dict[str, bytes]


def spaces(namespace: str) -> list[Space]:
    """What would be published. This touches no network."""
    try:
        validate_repo_id(f"{namespace}/{NAMES[0]}")
    except HFValidationError as error:
        raise InputError(
            f"--namespace is the name of a Hub user or organisation, not {namespace!r}."
        ) from error
    wheel = build_wheel()
    return [_space(f"{namespace}/{name}", name, wheel) for name in NAMES]


def _space(repo: str, name: str, wheel: bytes) -> Space:
    texts = {path.name: path.read_text(encoding="utf-8") for path in space_files(name)}
    texts["README.md"] = texts["README.md"].replace(f"{NAMESPACE}/{name}", repo)
    # A Space installs its requirements before it has its other files, so the wheel needs an
    # address. The hash makes a new wheel of the same version install afresh.
    url = f"{hf_hub_url(repo, WHEEL_NAME, repo_type='space')}#sha256={sha256(wheel).hexdigest()}"
    texts["requirements.txt"] = _CHECKOUT.sub(
        lambda line: f"iaeval-captum{line[1] or ''} @ {url}", texts["requirements.txt"]
    )
    return Space(repo, {file: text.encode() for file, text in texts.items()} | {WHEEL_NAME: wheel})


def check_access(planned: list[Space], overwrite: bool) -> None:
    """Refuse before any upload if there is no login, or a Space of that name is something else."""
    if get_token() is None:
        raise InputError("Publishing needs a Hub token. Run `hf auth login`, or set HF_TOKEN.")
    api = HfApi()
    for space in [] if overwrite else planned:
        with trying(f"look at the Space {space.repo}"):
            if not api.repo_exists(space.repo, repo_type="space"):
                continue
            files = api.list_repo_files(space.repo, repo_type="space")
        is_ours = any(file.startswith("iaeval_captum-") for file in files)
        # A new Space has a README.md, so that alone is not somebody's work.
        if not is_ours and set(files) - {".gitattributes", "README.md"}:
            raise InputError(
                f"The Space {space.repo} holds something else. Choose another --namespace, or "
                "replace its files with --overwrite."
            )


def upload(space: Space) -> str:
    """Create the Space if it is new, write its files in one commit, and give its address."""
    api = HfApi()
    with trying(f"publish {space.repo}"):
        url = api.create_repo(
            space.repo, repo_type="space", space_sdk="gradio", private=False, exist_ok=True
        )
        api.create_commit(
            space.repo,
            [CommitOperationAdd(name, data) for name, data in space.files.items()],
            commit_message=f"Publish iaeval-captum {__version__}",
            repo_type="space",
        )
    return str(url)
