"""What the codes of error types mean."""

from collections.abc import Iterable

_OPERATIONS = {"M": "missing", "R": "replaced", "U": "unnecessary"}
_MEANINGS = {
    # ERRANT's, and the default extractor's
    **{"ADJ": "adjective", "ADV": "adverb", "CONJ": "conjunction", "CONTR": "contraction"},
    **{"DET": "determiner", "MORPH": "word formation", "NOUN": "noun", "ORTH": "case or spaces"},
    **{"PART": "particle", "PREP": "preposition", "PRON": "pronoun", "PUNCT": "punctuation"},
    **{"SPELL": "spelling", "VERB": "verb", "WO": "word order", "OTHER": "any other change"},
    **{"FORM": "form", "INFL": "inflection", "NUM": "number", "POSS": "possessive"},
    **{"SVA": "subject–verb agreement", "TENSE": "tense", "SPACE": "spaces"},
    # ChERRANT's, beside M and R
    **{"S": "substituted", "W": "word order"},
    # NUCLE's
    **{"Vt": "verb tense", "Vm": "modal verb", "V0": "missing verb", "Vform": "verb form"},
    **{"ArtOrDet": "determiner", "Nn": "noun number", "Npos": "possessive", "Prep": "preposition"},
    **{"Pform": "pronoun form", "Pref": "pronoun reference", "Wci": "word choice", "Wa": "acronym"},
    **{"Wform": "word form", "Wtone": "tone", "Srun": "run-on", "Smod": "dangling modifier"},
    **{"Spar": "parallelism", "Sfrag": "fragment", "Ssub": "subordinate clause", "Cit": "citation"},
    **{"WOinc": "word order", "WOadv": "modifier order", "Trans": "linking word", "Um": "unclear"},
    **{"Mec": "spelling or punctuation", "Rloc-": "redundant", "Others": "any other change"},
}


def type_key(types: Iterable[str]) -> dict[str, str]:
    """The known codes that occur in these types, with their meanings."""
    types = list(types)
    codes = {code for kind in types for code in kind.split(":")}
    # ChERRANT's R, which stands alone, is what ERRANT calls U.
    meanings = _OPERATIONS | _MEANINGS | ({"R": "redundant"} if "R" in types else {})
    return {code: meaning for code, meaning in meanings.items() if code in codes}
