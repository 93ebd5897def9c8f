"""Numbers, counts and users' names as they appear in sentences and labels."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate

NO_VALUE = "–"
MAY_BE_MISSED = "A weak effect could still have been missed in a sample of this size."


def number(value: float | None) -> str:
    """Two decimals, or three where two would hide the sign."""
    if value is None:
        return NO_VALUE
    return f"{value:z,.{3 if 0 < abs(value) < 0.01 else 2}f}".replace("-", "−")


def percent(share: float | None) -> str:
    return NO_VALUE if share is None else f"{share:.{1 if share < 0.1 else 0}%}"


def interval(low: float | None, high: float | None) -> str:
    return NO_VALUE if low is None else f"{number(low)} to {number(high)}"


def probability(value: float | None) -> str:
    if value is None:
        return NO_VALUE
    return "< 0.001" if value < 0.001 else f"{value:.{3 if value < 0.1 else 2}f}"


def p_equals(value: float, symbol: str = "p") -> str:
    return f"{symbol} {'' if value < 0.001 else '= '}{probability(value)}".replace(" ", "\u00a0")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def spelled(count: int) -> str:
    words = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
    return words[count] if count < len(words) else f"{count:,}"


def series(items: Sequence[str], most: int | None = None) -> str:
    """a, b and c; or a, b and 7 more."""
    if most is not None and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def names(items: Sequence[str], most: int = 6) -> str:
    return series([short(item) for item in items], most)


def when(condition: object, text: str) -> str:
    return text if condition else ""


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)


def short(name: str, width: float = 60) -> str:
    """A name on one line, which loses its middle if it is wider than `width` small letters."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    widths = [_width(letter) for letter in name]
    if sum(widths) <= width:
        return name
    head, tail = (
        sum(total < width / 2 - 1 for total in accumulate(side)) for side in (widths, widths[::-1])
    )
    return f"{name[:head]}…{name[len(name) - tail :]}"


def width_of(name: str) -> float:
    """Roughly, in small letters."""
    return sum(map(_width, name))


def two_lines(name: str, width: float) -> str:
    """Broken after an underscore or a space, if it is too wide for one line."""
    name = short(name, 1.8 * width)
    if width_of(name) <= width:
        return name
    breaks = [place + 1 for place, letter in enumerate(name) if letter in "_ .-…"]
    fitting = (p for p in breaks if max(width_of(name[:p]), width_of(name[p:])) <= width)
    place = max(fitting, default=len(name) // 2)
    return f"{name[:place]}\n{name[place:]}"


def _width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF" or letter in "WM@%":
        return 1.9
    return 1.35 if letter.isupper() or letter in "wm" or not letter.isascii() else 1
