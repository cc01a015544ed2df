"""The folders of the `evaluate` modules: their apps, installing them, and publishing them."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
PACKAGED = PACKAGE / "hub" / "spaces"


def space_files(name: str) -> list[Path]:
    """A module's script, card, app and requirements: in the wheel, or else in the checkout."""
    root = PACKAGED if PACKAGED.is_dir() else PACKAGE.parent / "evaluate_modules"
    return [
        root / name / file for file in (f"{name}.py", "README.md", "app.py", "requirements.txt")
    ]
