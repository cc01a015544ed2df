"""Letting `evaluate.load` find the modules on this machine."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import evaluate
from datasets import DownloadMode

from iaeval_captum.errors import InputError
from iaeval_captum.hub import space_files
from iaeval_captum.modules import NAMES, NAMESPACE
from iaeval_captum.outputs import write_text


def install(folder: Path) -> list[Path]:
    """Write each module's script under `folder/iaeval`, and give the modules' folders.

    evaluate looks for such a folder before it asks the Hub, where the namespace is not ours. The
    scripts only import the package, so they follow upgrades.
    """
    scripts = {name: folder / NAMESPACE / name / f"{name}.py" for name in NAMES}
    for name, script in scripts.items():
        if script.exists() and f"iaeval_captum.modules.{name}".encode() not in script.read_bytes():
            raise InputError(f"{script} is another script. Move it, or choose another --folder.")
    for name, script in scripts.items():
        write_text(script, space_files(name)[0].read_text(encoding="utf-8"))
    _fill_cache()
    return [script.parent for script in scripts.values()]


def _fill_cache() -> None:
    """Replace whatever evaluate has cached under our names, which it runs when it is offline."""
    with TemporaryDirectory() as folder:
        for name in NAMES:
            # evaluate names a cache entry after the script, and copies the script's relative
            # imports into it. Its fallback then looks for `name.py` in `namespace--name`.
            shutil.copy(space_files(name)[0], folder)
            entry = Path(folder, f"{NAMESPACE}--{name}.py")
            entry.write_text(f"from .{name} import *\n", encoding="utf-8")
            evaluate.load(str(entry), download_mode=DownloadMode.FORCE_REDOWNLOAD)
