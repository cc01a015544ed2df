"""Uploading each module as a Space, with the wheel that it needs."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from hashlib import sha256

from huggingface_hub import CommitOperationAdd, HfApi, RepoCard, get_token, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id
from markdown_it import MarkdownIt

from iaeval_captum.errors import InputError, trying
from iaeval_captum.hub import space_files
from iaeval_captum.hub.answers import TEMPLATES
from iaeval_captum.hub.wheel import WHEEL_NAME, build_wheel
from iaeval_captum.modules import NAMES, NAMESPACE
from iaeval_captum.version import __version__

_CHECKOUT = re.compile(r"^\.\./\.\.(\[.*\])?$", re.MULTILINE)


@dataclass(frozen=True)
class Space:
    repo: str
    sdk: str
    files: dict[str, bytes]


def check_namespace(namespace: str) -> None:
    try:
        validate_repo_id(f"{namespace}/{NAMES[0]}")
    except HFValidationError as error:
        raise InputError(
            f"--namespace is the name of a Hub user or organisation, not {namespace!r}."
        ) from error


def spaces(namespace: str, with_apps: Collection[str] = ()) -> list[Space]:
    """What would be published. This touches no network.

    The modules in `with_apps` get Gradio Spaces. The others get static ones, which are free.
    """
    wheel = build_wheel()
    return [_space(f"{namespace}/{name}", name, wheel, name in with_apps) for name in NAMES]


def _space(repo: str, name: str, wheel: bytes, has_app: bool) -> Space:
    texts = {path.name: path.read_text(encoding="utf-8") for path in space_files(name)}
    local = f'After `iaeval hub install`, `evaluate.load("./{NAMESPACE}/{name}")`'
    card = RepoCard(texts["README.md"].replace(local, f'`evaluate.load("{repo}")`'))
    if has_app:
        # A Space installs its requirements before it has its other files, so the wheel needs an
        # address. The hash makes a new wheel of the same version install afresh.
        url = (
            f"{hf_hub_url(repo, WHEEL_NAME, repo_type='space')}#sha256={sha256(wheel).hexdigest()}"
        )
        texts["requirements.txt"] = _CHECKOUT.sub(
            lambda line: f"iaeval-captum{line[1] or ''} @ {url}", texts["requirements.txt"]
        )
    else:
        del texts["app.py"], texts["requirements.txt"]
        card.data["sdk"], card.data["app_file"] = "static", "index.html"
        for key in ("sdk_version", "python_version"):
            card.data.pop(key)
        body = MarkdownIt("js-default").render(card.text)
        texts["index.html"] = TEMPLATES.get_template("card.html").render(name=name, card=body)
    texts["README.md"] = card.content
    files = {file: text.encode() for file, text in texts.items()}
    return Space(repo, card.data["sdk"], files | {WHEEL_NAME: wheel})


def check_access(namespace: str, overwrite: bool) -> list[str]:
    """Refuse if there is no login, or a Space of one of the names is something else.

    It returns the modules whose Spaces run our app already, and so should go on doing so.
    """
    if get_token() is None:
        raise InputError("Publishing needs a Hub token. Run `hf auth login`, or set HF_TOKEN.")
    api, with_apps = HfApi(), []
    for name in NAMES:
        repo = f"{namespace}/{name}"
        with trying(f"look at the Space {repo}"):
            if not api.repo_exists(repo, repo_type="space"):
                continue
            files = api.list_repo_files(repo, repo_type="space")
        is_ours = any(file.startswith("iaeval_captum-") for file in files)
        # What the Hub puts in a new Space is nobody's work.
        if not is_ours and not overwrite and set(files) - {".gitattributes", "README.md"}:
            raise InputError(
                f"The Space {repo} holds something else. Choose another --namespace, or "
                "replace its files with --overwrite."
            )
        if is_ours and "requirements.txt" in files:
            with_apps.append(name)
    return with_apps


def upload(space: Space) -> str:
    """Create the Space if it is new, write its files in one commit, and give its address."""
    api = HfApi()
    with trying(f"publish {space.repo}"):
        try:
            url = api.create_repo(
                space.repo, repo_type="space", space_sdk=space.sdk, private=False, exist_ok=True
            )
        except HfHubHTTPError as error:
            if error.response.status_code != 402 or space.sdk == "static":
                raise
            raise InputError(
                "A Gradio Space needs a paid Hub plan. Leave out --gradio: evaluate.load needs "
                "only a static Space, which is free."
            ) from error
        api.create_commit(
            space.repo,
            [CommitOperationAdd(name, data) for name, data in space.files.items()],
            commit_message=f"Publish iaeval-captum {__version__}",
            repo_type="space",
        )
    return str(url)
