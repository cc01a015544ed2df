"""Looking trees up in CoNLL-U files."""

import re

import pytest

from iaeval_captum.errors import InputError
from iaeval_captum.text.parsers import load_parser


def block(*words, text=None):
    """Write a sentence from words given as "ID FORM HEAD DEPREL"."""
    lines = [f"# text = {text}"] if text else []
    lines += ["{}\t{}\t_\t_\t_\t_\t{}\t{}\t_\t_".format(*word.split()) for word in words]
    return "\n".join(lines) + "\n\n"


DOGS = block("1 Dogs 2 nsubj", "2 bark 0 root", "3 . 2 punct", text="Dogs bark.")
RUN = block("1 Run 0 ROOT", "2 ! 1 punct")
STOP = block("1 Stop 0 root")
DOGS_TREE = (("nsubj", 1), ("root", 0), ("punct", -1))
RUN_TREE = (("root", 0), ("punct", -1))
STOP_TREE = (("root", 0),)


@pytest.fixture
def load(tmp_path):
    def load(content, encoding="utf-8"):
        path = tmp_path / "trees.conllu"
        path.write_bytes(content.encode(encoding))
        return load_parser(path, "en")

    return load


def test_texts_match_whatever_their_white_space(load):
    parser = load("# a comment alone\n\n" + DOGS + RUN)
    assert parser.name == "trees.conllu"
    assert parser.parse(["Run!", " Dogs  bark .\n", "", " "]) == [RUN_TREE, DOGS_TREE, (), ()]


def test_byte_order_mark_and_crlf_are_read(load):
    parser = load((DOGS + RUN).replace("\n", "\r\n"), "utf-8-sig")
    assert parser.parse(["Dogs bark.", "Run!"]) == [DOGS_TREE, RUN_TREE]


def test_text_comment_wins_over_the_forms(load):
    assert load(block("1 -LRB- 0 root", text="(")).parse(["("]) == [STOP_TREE]


def test_ranges_give_the_surface_but_neither_they_nor_empty_nodes_are_words(load):
    words = ["1 Go 0 root", "2-3 al _ _", "2 a 4 case", "3 el 4 det", "3.1 x _ _", "4 mar 1 obl"]
    tree = (("root", 0), ("case", 2), ("det", 1), ("obl", -3))
    assert load(block(*words)).parse(["Go al mar"]) == [tree]


def test_several_sentences_match_only_when_consecutive(load):
    parser = load(DOGS + RUN + DOGS + STOP)
    assert parser.parse(["Dogs bark. Stop", "Dogs bark. Run! Dogs bark."]) == [
        DOGS_TREE + STOP_TREE,
        DOGS_TREE + RUN_TREE + DOGS_TREE,
    ]
    for text in ["Run! Stop", "Dogs bark. Ru", "Stop Stop", "bark."]:
        with pytest.raises(InputError, match="no parse for 1 of 1"):
            parser.parse([text])


def test_one_sentence_wins_over_several_and_the_first_duplicate_wins(load):
    whole = block("1 Stop 0 root", "2 Stop 1 conj")
    again = block("1 Stop 2 dep", "2 Stop 0 root")
    assert load(STOP + STOP + whole + again).parse(["Stop Stop"]) == [(("root", 0), ("conj", -1))]


def test_check_counts_distinct_missing_texts_and_shows_the_first(load):
    parser = load(DOGS)
    parser.check(iter(["Dogs bark.", ""]))
    with pytest.raises(InputError, match=r"trees\.conllu has no parse for 2 of 3 .* is 'Cats'"):
        parser.check(iter(["Dogs bark.", "Cats", "Mice", "Cats"]))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (block("1 a 0 root", "2 b _ dep"), "word 2 has no HEAD"),
        ("1\ta\n", "word 1 has no HEAD"),
        (block("1 a 0 root", "2 b 1 _"), "word 2 has no DEPREL"),
        (block("1 a 0 root", "2 b 3 dep"), "word 2 has HEAD 3"),
        (block("1 a 0 root", "2 b 2 dep"), "word 2 has HEAD 2"),
        (block("1 a 0 root", "2 b -1 dep"), "word 2 has HEAD -1"),
        (block("1 a 2 dep", "2 b 1 dep"), "no word has HEAD 0"),
        (block("1 a 0 root", "1 b 0 root"), "word 2 has ID 1"),
        (block("1 a x root"), "Failed parsing field 'head'"),
        ("plain prose\n", "Invalid line format"),
    ],
)
def test_malformed_file_names_the_sentence_and_cause(load, bad, cause):
    with pytest.raises(InputError, match=rf"trees\.conllu, sentence 2: {cause}"):
        load(DOGS + bad)


def test_unusable_files_are_named(load, tmp_path):
    with pytest.raises(InputError, match=r"trees\.conllu holds no sentences"):
        load("")
    with pytest.raises(InputError, match=r"trees\.conllu, line 1: not UTF-8"):
        load(DOGS, "utf-16")
    with pytest.raises(InputError, match=r"absent\.conllu: .*No such file"):
        load_parser(str(tmp_path / "absent.conllu"), "en")


@pytest.mark.parametrize(
    ("name", "size", "start"),
    [
        ("en_ewt", 2001, (("case", 2), ("det", 1), ("obl", 1), ("root", 0))),
        ("zh_gsdsimp", 500, (("advmod", 11), ("punct", -1), ("acl:relcl", 2), ("mark:rel", -1))),
    ],
)
def test_every_gold_sentence_is_found_with_or_without_its_text(data_dir, load, name, size, start):
    path = data_dir / "ud" / f"{name}-ud-dev.conllu"
    content = path.read_text(encoding="utf-8")
    texts = re.findall(r"(?m)^# text = (.*)", content)
    parser = load_parser(path, name[:2])
    trees = parser.parse(texts)
    assert len(trees) == size
    assert trees[0][:4] == start
    assert all(tree.count(("root", 0)) == 1 for tree in trees)
    assert sum(map(len, trees)) == len(re.findall(r"(?m)^\d+\t", content))
    assert parser.parse([" ".join(texts[:3])]) == [trees[0] + trees[1] + trees[2]]
    assert load(re.sub(r"(?m)^# text = .*\n", "", content)).parse(texts) == trees
