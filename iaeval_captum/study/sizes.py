"""How much evidence each requirement looks at."""

from dataclasses import dataclass, fields, replace

from iaeval_captum.errors import InputError, check_count


def option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


@dataclass(frozen=True)
class Sizes:
    """The paper's sizes, unless given. `fit` scales them down for small data.

    Args:
        sufficiency_k: The top examples that a sufficiency model is trained on.
        completeness_k: The examples in each completeness subset.
        pieces: N, the pieces that completeness cuts the ranking into.
        top_k: The top examples that stability and plausibility compare.
        pairs: The most similar pairs of test examples, for stability.
        spearman_sample: The training examples whose scores stability correlates.
    """

    sufficiency_k: int = 100
    completeness_k: int = 10
    pieces: int = 10
    top_k: int = 1000
    pairs: int = 100
    spearman_sample: int = 1000

    @classmethod
    def fit(cls, train_size: int, test_size: int, **given: int | None) -> "Sizes":
        """Scale down each size that is not `given`, and refuse a given one that cannot be met."""
        chosen = {name: size for name, size in given.items() if size is not None}
        for name, size in chosen.items():
            check_count(option(name), size, 2 if name == "spearman_sample" else 1)
        paper = cls(**chosen)
        pieces = paper.pieces if "pieces" in chosen else max(1, min(cls.pieces, train_size // 2))
        all_pairs = test_size * (test_size - 1) // 2
        train, tests = f"{train_size:,} training examples", f"{test_size:,} test examples"
        # The most that can be met, the most that a default takes, and what sets the limit.
        limits = {
            "pieces": (train_size, pieces, train),
            "sufficiency_k": (train_size, train_size // 10, train),
            "completeness_k": (
                train_size // pieces,
                train_size // (2 * pieces),
                f"{train} in {pieces} pieces",
            ),
            "top_k": (train_size, train_size // 10, train),
            "pairs": (all_pairs, all_pairs // 10, tests),
            "spearman_sample": (train_size, train_size, train),
        }
        scaled = {}
        for name, (most, usual, cause) in limits.items():
            if name not in chosen:
                scaled[name] = max(1, min(getattr(paper, name), usual))
            elif chosen[name] > most:
                raise InputError(
                    f"{option(name)} is {chosen[name]:,}, but {cause} allow at most {most:,}."
                )
        return replace(paper, **scaled)


SIZE_NAMES = tuple(field.name for field in fields(Sizes))
