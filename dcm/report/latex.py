"""Tables for LaTeX that compile alone, and inside a paper of one or two columns."""

import re
import unicodedata
from collections.abc import Sequence

from dcm.report.wording import printable

_ROWS_PER_PAGE = 42
_LETTERS_PER_COLUMN = 52
_GREEK = {letter: unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεζηθικμνξπρστυφχψω"} | {"λ": "lambda"}
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*`"}  # LaTeX reads these as options or ligatures.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "\n": " ", "\t": " ", "–": "--", "†": r"\dag{}"}
    | {"×": r"$\times$", "±": r"$\pm$", "−": "$-$", "≥": r"$\geq$", "≤": r"$\leq$", "“": "``", "”": "''"}
    | {letter: f"$\\{name}$" for letter, name in _GREEK.items()}
)
# \section is undefined until a class is loaded, so the same file compiles alone and inside a paper.
# \dcmfit shrinks a table that is too wide. \dcmchar gives a letter's code where pdfLaTeX has no way to print it.
_HEAD = r"""% Compile this file alone, or \input it in a document that loads booktabs and graphicx.
\ifdefined\section\def\dcmtableend{}\else
\documentclass{article}\usepackage{booktabs,graphicx}\usepackage[margin=15mm]{geometry}
\def\dcmtableend{\end{document}}\begin{document}\fi
\ifdefined\resizebox\providecommand\dcmfit[1]{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}\fi
\providecommand\dcmfit[1]{#1}"""
_CHARACTER = r"""\ifdefined\Umathchar\providecommand\dcmchar[2]{#1}\fi
\DeclareRobustCommand\dcmcode[2]{\ifcsname u8:\detokenize{#1}\endcsname#1\else[U+#2]\fi}
\providecommand\dcmchar{\dcmcode}"""


def latex_text(text: str) -> str:
    """Escape a user's text, so that LaTeX prints it as it is."""
    escaped = unicodedata.normalize("NFC", printable(text)).translate(_ESCAPES)
    return re.sub(r"[^\x00-\xff]", lambda found: rf"\dcmchar{{{found[0]}}}{{{ord(found[0]):04X}}}", escaped)


def latex_table(
    spans: Sequence[Sequence[tuple[str, int]]],
    names: Sequence[str],
    columns: Sequence[Sequence[str]],
    layout: str,
    caption: str,
    label: str,
) -> str:
    """Write a table's file. The cells in `columns` are LaTeX already, and all other text is escaped here.

    `spans` are the rows of headings above the columns' `names`, and `layout` has l or r for each column. A wide table
    spans both columns of a paper. A long one is cut into pages here, since longtable does not work in two columns.
    """
    head = [r"\toprule", *map(_spanning_row, spans), _row([latex_text(name) for name in names]), r"\midrule"]
    rows = [_row(cells) for cells in zip(*columns, strict=True)]
    cells = zip(names, columns, strict=True)
    letters = sum(2 + max([len(name), *(len(re.sub(r"\\\w+|[{}$]", "", c)) for c in own)]) for name, own in cells)
    kind = "table*" if letters > _LETTERS_PER_COLUMN else "table"
    lines = []
    for start in range(0, max(len(rows), 1), _ROWS_PER_PAGE):
        if start and start % (8 * _ROWS_PER_PAGE) == 0:
            lines.append(r"\clearpage")  # LaTeX holds only a few floats at a time.
        title = rf"\caption{{{latex_text(caption)}}}" + (rf"\label{{{label}}}" if label else "")
        continued = (rf"\tablename~\ref{{{label}}}, continued" if label else "Continued") + r"\par\smallskip"
        lines += [rf"\begin{{{kind}}}[tp]\centering\small", continued if start else title + r"\smallskip"]
        lines += [rf"\dcmfit{{\begin{{tabular}}{{{layout}}}", *head, *rows[start : start + _ROWS_PER_PAGE]]
        lines += [r"\bottomrule", r"\end{tabular}}", rf"\end{{{kind}}}"]
    body = "\n".join(lines)
    definitions = [_HEAD, _CHARACTER] if r"\dcmchar" in body else [_HEAD]
    return "\n".join([*definitions, body, r"\dcmtableend", ""])


def _spanning_row(spans: Sequence[tuple[str, int]]) -> str:
    rules, end = "", 0
    for text, width in spans:
        end += width
        rules += rf"\cmidrule(lr){{{end - width + 1}-{end}}}" if text else ""
    return _row([rf"\multicolumn{{{n}}}{{c}}{{{latex_text(text)}}}" for text, n in spans]) + "\n" + rules


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
