"""This module measures text, and cuts or wraps it to fit its place in a chart. Widths are in points."""

from functools import lru_cache
from unicodedata import east_asian_width

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from dcm.report.drawing.styles import FONT_SIZE, installed_fonts
from dcm.report.wording import printable

_SPARE = 1.05  # A reader's browser may choose a slightly wider font.
_MOST_LINES = 5


def text_width(text: str) -> float:
    """Give the width in points that one line of text needs in a chart."""
    return sum(map(_letter_width, text))


def one_line(text: object, room: float) -> str:
    """Fit a user's text into one line of `room` points. It is cut in the middle, as names often differ at the end."""
    line = " ".join(printable(str(text)).split())
    if text_width(line) <= room + 1e-6:
        return line
    kept = min(len(line) // 2, int(room))
    while kept > 1 and text_width(f"{line[:kept]}…{line[-kept:]}") > room:
        kept -= 1
    return f"{line[:kept]}…{line[-kept:]}" if 0 < 2 * kept < len(line) else line


def wrapped(title: str, room: float) -> list[str]:
    """Break a title into lines of at most `room` points: at its commas if that is enough, or else between words."""
    lines: list[str] = []
    for part in filter(None, title.split(", ")):
        for index, word in enumerate([part] if text_width(part) <= room else part.split()):
            longer = f"{lines[-1]}{' ' if index else ', '}{word}" if lines else ""
            if longer and (text_width(longer) <= room or len(lines) == _MOST_LINES):
                lines[-1] = longer
            else:
                lines.append(word)
    return [one_line(line, room) for line in lines]


@lru_cache(maxsize=4096)
def _letter_width(letter: str) -> float:
    if east_asian_width(letter) in "WF":
        return FONT_SIZE  # The browser has a font for these, even where matplotlib has none.
    font = FontProperties(family=list(installed_fonts()), size=FONT_SIZE)
    widths = [
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{printable(letter).strip() or ' '}|", "||")  # The bars make the space around a letter count.
    ]
    return _SPARE * (widths[0] - widths[1])
