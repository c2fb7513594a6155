"""Which keypoints change places in a mirror, from their names."""

import re
from collections.abc import Iterable, Iterator, Sequence

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_]")
SIDE = re.compile("left|right")
OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}


def _mirrored(words: list[str]) -> Iterator[str]:
    """What its partner may be called, the likeliest first."""
    name = "".join(words)
    if SIDE.search(name):
        yield SIDE.sub(lambda side: OTHER_SIDE[side[0]], name)
        return
    # A side's letter is a word, as in "l_eye", or starts or ends one, as in "leye" and "TL".
    for place, word in sorted(enumerate(words), key=lambda entry: len(entry[1])):
        for at in (0, len(word) - 1):
            if word[at] in OTHER_SIDE:
                changed = word[:at] + OTHER_SIDE[word[at]] + word[at + 1 :]
                yield "".join([*words[:place], changed, *words[place + 1 :]])


def flip_of(names: Sequence[str]) -> list[int]:
    """The row of each one's partner, or its own."""
    words = [[word.lower() for word in WORD.findall(name)] for name in names]
    rows = {"".join(own): row for row, own in enumerate(words)}
    partners = [
        next((rows[name] for name in _mirrored(own) if name in rows), row)
        for row, own in enumerate(words)
    ]
    return [other if partners[other] == row else row for row, other in enumerate(partners)]


def common_flip(flips: Iterable[list[int]], count: int) -> list[int] | None:
    """One for `count` rows that agrees with each in the rows that it has, if there is any."""
    common: dict[int, int] = {}
    for flip in flips:
        if any(common.setdefault(row, other) != other for row, other in enumerate(flip)):
            return None
    return [common.get(row, row) for row in range(count)]
