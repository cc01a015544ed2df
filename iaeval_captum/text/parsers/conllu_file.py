"""Trees looked up in a CoNLL-U file."""

from collections.abc import Iterable, Sequence
from io import StringIO
from pathlib import Path

import conllu

from iaeval_captum.errors import InputError, loading
from iaeval_captum.text.files import read_text
from iaeval_captum.text.parsers.base import Parser, Tree, numbered_symbol


def _key(text: str) -> str:
    return "".join(text.split())


def _tree(sentence: conllu.TokenList) -> Tree:
    # The IDs of multiword ranges (1-2) and empty nodes (1.1) are tuples.
    words = [token for token in sentence if not isinstance(token["id"], tuple)]
    for number, word in enumerate(words, 1):
        if word["id"] != number:
            raise ValueError(f"word {number} has ID {word['id']}.")
        if word.get("head") is None:
            raise ValueError(f"word {number} has no HEAD.")
        if word["head"] == number or not 0 <= word["head"] <= len(words):
            raise ValueError(f"word {number} has HEAD {word['head']}, which is no other word.")
        if word.get("deprel", "") in ("", "_"):
            raise ValueError(f"word {number} has no DEPREL.")
    if all(word["head"] for word in words):
        raise ValueError("no word has HEAD 0.")
    return tuple(numbered_symbol(word["deprel"], word["id"], word["head"]) for word in words)


def _surface(sentence: conllu.TokenList) -> str:
    """Join the forms as they were written: a multiword token stands for its words."""
    forms, covered = [], 0
    for token in sentence:
        match token["id"]:
            case (_, "-", last):
                forms.append(token["form"])
                covered = last
            case int(number) if number > covered:
                forms.append(token["form"])
    return "".join(forms)


class ConlluFile(Parser):
    """Parses made elsewhere. A text matches one sentence, or several consecutive ones."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        self._path = path
        self._sentences: list[tuple[str, Tree]] = []
        self._positions: dict[str, list[int]] = {}
        blocks = iter(conllu.parse_incr(StringIO(read_text(path, "CoNLL-U"))))
        while True:
            position = len(self._sentences)
            with loading(f"{path}, sentence {position + 1}"):
                sentence = next(blocks, None)
                if sentence is None:
                    break
                if sentence:  # A block may hold only comments.
                    tree = _tree(sentence)
                    key = _key(sentence.metadata.get("text") or _surface(sentence))
                    self._sentences.append((key, tree))
                    self._positions.setdefault(key, []).append(position)
        if not self._sentences:
            raise InputError(f"{path} holds no sentences.")
        self._longest = max(map(len, self._positions))

    def parse(self, texts: Sequence[str]) -> list[Tree]:
        trees = [self._find(_key(text)) for text in texts]
        missing = [text for text, tree in zip(texts, trees, strict=True) if tree is None]
        if missing:
            raise InputError(
                f"{self._path} has no parse for {len(missing):,} of {len(texts):,} texts. "
                f"The first is {missing[0][:200]!r}. "
                "Add them to the file, or use `--parser stanza` or `--parser spacy`."
            )
        return [tree for tree in trees if tree is not None]

    def check(self, texts: Iterable[str]) -> None:
        self.parse(list(dict.fromkeys(texts)))

    def _find(self, key: str) -> Tree | None:
        """Try each sentence that begins the text, longest first, with those that follow it."""
        if not key:
            return ()
        for length in range(min(len(key), self._longest), 0, -1):
            for start in self._positions.get(key[:length], ()):
                matched = 0
                for end in range(start, len(self._sentences)):
                    part = self._sentences[end][0]
                    if not key.startswith(part, matched):
                        break
                    matched += len(part)
                    if matched == len(key):
                        run = self._sentences[start : end + 1]
                        return tuple(word for _, tree in run for word in tree)
        return None
