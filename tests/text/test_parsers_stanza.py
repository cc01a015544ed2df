"""Stanza's wiring, on tiny real models that learn three sentences by heart."""

import hashlib
import json
import shutil
from argparse import Namespace

import pytest
import stanza
import torch
from hypothesis import given
from hypothesis import strategies as st
from stanza.models import mwt_expander, parser, tagger, tokenizer

from iaeval_captum.errors import InputError
from iaeval_captum.text.parsers import load_parser
from iaeval_captum.text.parsers.stanza_parser import MAX_CHARACTERS, pieces

# Text; its tokenizer labels (1 ends a token, 2 a sentence, 3 a multiword token); its words.
SENTENCES = [
    (
        "The cat sleeps.",
        "001000100000012",
        ["1 The DET 2 det", "2 cat NOUN 3 nsubj", "3 sleeps VERB 0 root", "4 . PUNCT 3 punct"],
    ),
    (
        "Dogs cannot fly.",
        "0001000000300012",
        [
            "1 Dogs NOUN 4 nsubj",
            "2-3 cannot _ _ _",
            "2 can AUX 4 aux",
            "3 not PART 4 advmod",
            "4 fly VERB 0 root",
            "5 . PUNCT 4 punct",
        ],
    ),
    (
        "我喜欢音乐。",
        "101012",
        ["1 我 PRON 2 nsubj", "2 喜欢 VERB 0 root", "3 音乐 NOUN 2 obj", "4 。 PUNCT 2 punct"],
    ),
]
CAT = (("det", 1), ("nsubj", 1), ("root", 0), ("punct", -1))
DOGS = (("nsubj", 3), ("aux", 2), ("advmod", 1), ("root", 0), ("punct", -1))
MUSIC = (("nsubj", 1), ("root", 0), ("obj", -1), ("punct", -2))


def train(work, models):
    """Train each processor into `models`/PROCESSOR/tiny.pt."""
    row = "{0}\t{1}\t{1}\t{2}\t{2}\t_\t{3}\t{4}\t_\t_\n"
    gold = "".join("".join(row.format(*w.split()) for w in s[2]) + "\n" for s in SENTENCES)
    pairs = [(a, b) for a in SENTENCES for b in SENTENCES]
    files = {
        "gold": gold,
        "text": "\n\n".join(f"{a[0]} {b[0]}" for a, b in pairs),
        "labels": "\n\n".join(f"{a[1]}0{b[1]}" for a, b in pairs),
        "mwt": "[]",
    }
    for name, content in files.items():
        (work / name).write_text(content, encoding="utf-8")

    def run(module, processor, options, **paths):
        args = f"--lang en --shorthand en_tiny --device cpu --save_name tiny.pt {options}".split()
        for option, path in {"save_dir": models / processor, **paths}.items():
            args += [f"--{option}", str(work / path)]
        module.main(args)

    run(
        tokenizer,
        "tokenize",
        "--steps 60 --lr0 0.02 --emb_dim 16 --hidden_dim 16 --batch_size 8 --max_seqlen 40 "
        "--dropout 0 --unit_dropout 0 --feat_unit_dropout 0",
        txt_file="text",
        label_file="labels",
        dev_txt_file="text",
        dev_label_file="labels",
        mwt_json_file="mwt",
    )
    data = {"train_file": "gold", "eval_file": "gold", "output_file": "out"}
    run(mwt_expander, "mwt", "--dict_only", gold_file="gold", **data)
    small = (
        "--no_pretrain --no_char --hidden_dim 16 --deep_biaff_hidden_dim 16 --num_layers 1 "
        "--dropout 0 --word_dropout 0 --word_cutoff 0 --augment_nopunct 0 --optim adam --lr 0.02 "
        "--max_steps 60 --eval_interval 60"
    )
    run(tagger, "pos", small, **data)
    run(parser, "depparse", f"{small} --no_checkpoint", **data)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A resources folder laid out as Stanza's own, where only English has multiword tokens."""
    folder = tmp_path_factory.mktemp("stanza")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    train(tmp_path_factory.mktemp("training"), folder / "en")
    shutil.copytree(folder / "en", folder / "zh-hans", ignore=shutil.ignore_patterns("mwt"))
    index = {"url": "{lang}/{filename}"}
    for language in ("en", "zh-hans"):
        models = {
            path.parent.name: {"tiny": {"md5": hashlib.md5(path.read_bytes()).hexdigest()}}
            for path in (folder / language).glob("*/tiny.pt")
        }
        # Listed but absent, so that loading or fetching more than parsing needs fails.
        models["ner"] = {"tiny": {"md5": ""}}
        default = {**dict.fromkeys(models, "tiny"), "lemma": "identity"}
        index[language] = {**models, "lemma": {"identity": {}}, "packages": {"default": default}}
    (folder / "resources.json").write_text(json.dumps(index))
    yield folder
    torch.set_num_threads(threads)


@pytest.fixture(autouse=True)
def fetched(monkeypatch, tmp_path, folder):
    """Give Stanza an empty home, and copy from `folder` whatever it would download."""
    names = []

    def copy(url, path, *args, **kwargs):
        names.append("resources.json" if url.endswith(".json") else url)
        shutil.copy(folder / names[-1], path)

    monkeypatch.setattr(stanza.resources.common, "DEFAULT_MODEL_DIR", str(tmp_path / "home"))
    monkeypatch.setattr(stanza.resources.common, "download_file", copy)
    return names


@pytest.fixture
def english(folder):
    return load_parser(f"stanza:{folder}", "en")


def test_each_text_gets_the_tree_of_its_words(english):
    texts = ["", "The cat sleeps.", " \n", "Dogs cannot fly.", "The cat sleeps. Dogs cannot fly."]
    assert english.parse(texts) == [(), CAT, (), DOGS, CAT + DOGS]
    assert english.name == f"stanza {stanza.__version__} en tiny"


def test_batches_with_nothing_to_parse_are_fine(english):
    assert english.parse([]) == []
    assert english.parse(["", " "]) == [(), ()]


def test_invisible_characters_do_not_disturb_other_texts(english):
    for odd in ["\u200b", "\ufeff", "\x00", "\x97", "a\x97b"]:
        assert english.parse([odd, "The cat sleeps."])[1] == CAT
        assert len(english.parse([odd])) == 1


def test_blank_lines_do_not_split_a_sentence(english):
    assert english.parse(["  The\n\ncat  sleeps.\n"]) == [CAT]


def test_zh_means_simplified_chinese(folder):
    chinese = load_parser(f"stanza:{folder}", "zh")
    assert chinese.parse(["我喜欢音乐。"]) == [MUSIC]
    assert chinese.name == f"stanza {stanza.__version__} zh-hans tiny"


def test_folder_loads_quietly_and_fetches_nothing(folder, fetched, caplog):
    load_parser(f"stanza:{folder}", "en")
    assert (fetched, caplog.messages) == ([], [])


def test_default_fetches_only_what_parsing_needs_and_only_once(fetched):
    for _ in range(2):
        assert load_parser("stanza", "en").parse(["Dogs cannot fly."]) == [DOGS]
    english = [f"en/{name}/tiny.pt" for name in ("tokenize", "mwt", "pos", "depparse")]
    assert fetched == ["resources.json", *english]
    assert load_parser("stanza", "zh").parse(["我喜欢音乐。"]) == [MUSIC]
    chinese = [f"zh-hans/{name}/tiny.pt" for name in ("tokenize", "pos", "depparse")]
    assert fetched[5:] == ["resources.json", *chinese]


@pytest.mark.parametrize("name", ["en/pos/tiny.pt", "resources.json"])
def test_files_of_an_older_release_are_downloaded_again(folder, tmp_path, fetched, name):
    shutil.copytree(folder, tmp_path / "home")
    torch.save({"vocab": Namespace()}, tmp_path / "home" / name)  # more than weights, as they were
    assert load_parser("stanza", "en").parse(["Dogs cannot fly."]) == [DOGS]
    assert set(fetched) == {"resources.json", name}


def test_failed_download_names_the_alternatives(monkeypatch):
    def refuse(*args, **kwargs):
        raise ConnectionError("no route")

    monkeypatch.setattr(stanza.resources.common, "download_file", refuse)
    with pytest.raises(InputError, match=r"no route\n.*--parser spacy.*--parser FILE\.conllu"):
        load_parser("stanza", "en")


def test_folder_without_the_models_is_an_error_not_a_download(folder, tmp_path, fetched):
    with pytest.raises(InputError, match=r"Stanza's en models from .*absent"):
        load_parser(f"stanza:{tmp_path / 'absent'}", "en")
    with pytest.raises(InputError, match="Stanza's de models"):
        load_parser(f"stanza:{folder}", "de")
    assert fetched == []


def test_thousands_of_unpunctuated_words_are_parsed_in_pieces(english):
    long, short = english.parse(["The cat " * 1500, "The cat sleeps."])
    assert len(long) == 3000
    assert max(abs(offset) for _, offset in long) < MAX_CHARACTERS / 4
    assert short == CAT


@pytest.mark.parametrize(
    ("unit", "end"),
    [
        ("It costs 3.5 pounds now. ", "now."),
        ('He said "go away!" ', '!"'),
        ("他说：“我喜欢音乐，真的。”", "。”"),
        ("我很喜欢音乐，", "，"),
        ("unpunctuated ", "unpunctuated"),
    ],
)
def test_long_texts_are_cut_at_the_best_break(unit, end):
    cut = pieces(unit * 200)
    assert all(piece.endswith(end) for piece in cut)
    assert min(map(len, cut[:-1])) >= MAX_CHARACTERS - len(unit)


@given(st.text('a字 \n.。，"”', max_size=12), st.integers(0, 600))
def test_pieces_are_bounded_and_lose_nothing(unit, repeats):
    cut = pieces(unit * repeats)
    assert "".join("".join(cut).split()) == "".join(unit.split()) * repeats
    # A closing mark and its quote may follow a full piece.
    assert all(0 < len(piece) <= MAX_CHARACTERS + 2 for piece in cut)
