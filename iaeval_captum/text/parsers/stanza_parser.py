"""Trees from Stanza."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from iaeval_captum.errors import loading
from iaeval_captum.runtime.cache import key_of
from iaeval_captum.text.parsers.base import Parser, Tree, numbered_symbol, single_spaced

# The parser reads tags and lemmas. Stanza adds `mwt` itself where the language has it: English
# does, and asking for it in Chinese is an error.
PROCESSORS = "tokenize,pos,lemma,depparse"

# The parser's memory grows with the square of a sentence's length.
MAX_CHARACTERS = 500
_ENDS = (  # Where a piece may end, best first.
    r"$",
    r"""(?:[.!?]["'”’)]?(?= )|[。！？][”’」』）]?)""",
    r"(?:(?= )|[，；、])",
    r"",
)
_PIECE = re.compile("|".join(rf"\S.{{0,{MAX_CHARACTERS - 1}}}{end}" for end in _ENDS))


def pieces(text: str) -> list[str]:
    """Cut a text into pieces of up to about `MAX_CHARACTERS`, at sentence ends where possible."""
    return _PIECE.findall(single_spaced(text))


class StanzaParser(Parser):
    """The language's default models in `folder`, which is only read.

    If `folder` is empty, they come from Stanza's own folder, and are downloaded where needed.
    """

    def __init__(self, folder: str, language: str, device: str) -> None:
        language = "zh-hans" if language == "zh" else language
        what = f"Stanza's {language} models" + (f" from {folder}" if folder else "")
        with loading(what, "To do without them, use `--parser spacy` or `--parser FILE.conllu`."):
            import stanza

            load = partial(
                stanza.Pipeline,
                language,
                dir=folder or stanza.resources.common.DEFAULT_MODEL_DIR,
                processors=PROCESSORS,
                device=device,
                logging_level="ERROR",
            )
            try:
                # With any other method Stanza may use the network even when it has every model.
                self._pipeline = load(download_method=None)
            except Exception:
                # Files that are missing, damaged or of an older release each fail in their own way.
                # Stanza's download replaces whichever do not have the current checksum.
                if folder:
                    raise
                self._pipeline = load(download_method=stanza.DownloadMethod.DOWNLOAD_RESOURCES)
        model = Path(self._pipeline.config["depparse_model_path"]).stem
        self.name = f"stanza {stanza.__version__} {language} {model}"

    def identity(self) -> str:
        paths = [
            path for key, path in sorted(self._pipeline.config.items()) if key.endswith("_path")
        ]
        files = [Path(path) for path in paths if path and Path(path).is_file()]
        return key_of(self.name, *(key_of(file.read_bytes()) for file in files)).hex()

    def parse(self, texts: Sequence[str]) -> list[Tree]:
        owned = [(i, piece) for i, text in enumerate(texts) for piece in pieces(text)]
        documents = self._pipeline.bulk_process([piece for _, piece in owned])
        trees: list[list[tuple[str, int]]] = [[] for _ in texts]
        for (i, _), document in zip(owned, documents, strict=True):
            trees[i] += (numbered_symbol(w.deprel, w.id, w.head) for w in document.iter_words())
        return [tuple(tree) for tree in trees]
