"""Shapes as a matplotlib figure, and that as PDF or PNG. No pyplot is used, and the user's settings play no part."""

import atexit
import io
import shutil
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import matplotlib as mpl
import numpy as np
from fontTools import subset, ttLib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D
from PIL import Image

from dcm.report.drawing.shapes import FONTS, Label, Marks, Shape, Strokes

_PLAIN = frozenset(map(chr, range(32, 127))) | frozenset("−…")
_NEEDED_TABLES = {"GlyphOrder", "CFF ", "OS/2", "cmap", "glyf", "head", "hhea", "hmtx", "loca", "maxp", "name", "post"}
_EAST_ASIAN_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Source Han Sans", "WenQuanYi Zen Hei", "WenQuanYi Micro Hei"),
    *("Microsoft YaHei", "Malgun Gothic", "PingFang SC", "Hiragino Sans", "Arial Unicode MS", "Droid Sans Fallback"),
)
_SETTINGS: Any = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"} | {
    "pdf.fonttype": 42,  # journals refuse Type 3
    "text.parse_math": False,
    "lines.scale_dashes": False,
}
_DPI = 300


def to_figure(shapes: Sequence[Shape], width: float, height: float, outlined: bool = False) -> Figure:
    """All shapes of one style make one patch, since matplotlib's time goes by the number of its artists.

    If `outlined`, so do the labels, which are then no longer text.
    """
    paths: dict[tuple[Any, ...], list[Path]] = defaultdict(list)
    with _own_settings():
        figure = Figure((width / 72, height / 72), dpi=_DPI if outlined else None)
        points = Affine2D().scale(1 / width, -1 / height).translate(0, 1) + figure.transFigure
        for shape in shapes:
            match shape:
                case Strokes(lines, colour, thickness, dashes):
                    # Thin lines lie beneath, so that a later panel's grid crosses no bar.
                    paths[1 + thickness / 100, "none", colour, thickness, dashes] += map(Path, lines)
                case Marks(places, outline, fill, edge):
                    paths[2, fill, edge, 0.7, ()].append(Path.make_compound_path_from_polys(places[:, None] + outline))
                case Label(x, y, text, anchor, size, angle, colour) if outlined:
                    letters = _outline(text, anchor, size, angle)
                    paths[3, colour, "none", 0, ()].append(Path(np.add(letters.vertices, (x, y)), letters.codes))
                case Label(x, y, text, anchor, size, angle, colour):
                    style: Any = {"ha": anchor, "rotation": angle, "rotation_mode": "anchor", "color": colour}
                    figure.text(x, y, text, transform=points, fontproperties=_font(text, size), **style)
        for (layer, fill, edge, thickness, dashes), parts in paths.items():
            style = {"fc": fill, "ec": edge, "lw": thickness, "ls": (0, dashes) if dashes else "solid"}
            path = Path.make_compound_path(*parts)
            figure.add_artist(PathPatch(path, transform=points, zorder=layer, joinstyle="round", snap=False, **style))
    return figure


def to_pdf(shapes: Sequence[Shape], width: float, height: float) -> bytes:
    stream = io.BytesIO()
    with _own_settings():
        to_figure(shapes, width, height).savefig(stream, format="pdf", metadata={"CreationDate": None})
    return stream.getvalue()


def to_png(shapes: Sequence[Shape], width: float, height: float) -> bytes:
    """With a palette, which is quicker to compress and has no transparency."""
    with _own_settings():
        pixels, size = FigureCanvasAgg(to_figure(shapes, width, height, outlined=True)).print_to_buffer()
    image = Image.frombytes("RGB", size, pixels, "raw", "RGBX").quantize(method=Image.Quantize.FASTOCTREE)
    image.putpalette([255 if level > 250 else level for level in image.getpalette() or ()])  # the paper stays white
    image.save(stream := io.BytesIO(), "png", dpi=(_DPI, _DPI), compress_level=1)
    return stream.getvalue()


@lru_cache(maxsize=4096)
def _outline(text: str, anchor: str, size: float, angle: float) -> Path:
    vertices, codes = text_to_path.get_text_path(_font(text, size), text)
    corners = np.reshape(vertices, (-1, 2)) * size / text_to_path.FONT_SCALE
    shift = corners[:, 0].max(initial=0) * {"left": 0, "center": 0.5, "right": 1}[anchor]
    return Path(Affine2D().translate(-shift, 0).rotate_deg(angle).scale(1, -1).transform(corners), codes)


@contextmanager
def _own_settings() -> Iterator[None]:
    with mpl.rc_context(), warnings.catch_warnings():
        # Only what differs, since each setting is checked as it is made.
        mpl.rcParams.update({key: value for key, value in _SETTINGS.items() if mpl.rcParams[key] != value})
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")  # drawn as a box
        yield


def _font(text: str, size: float) -> FontProperties:
    if _PLAIN.issuperset(text):
        return FontProperties(fname=_plain_font(), size=size)
    return FontProperties(family=_families(), size=size)


@cache
def _families() -> list[str]:
    """Our fonts that are installed. The later ones give the letters that the first lacks."""
    installed = {font.name for font in fontManager.ttflist}
    return [name for name in (*FONTS, *_EAST_ASIAN_FONTS) if name in installed]


@cache
def _plain_font() -> str:
    """Our font, cut down once to the plain letters. A PDF that has to cut the whole font takes four times as long."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    options = subset.Options(hinting=False, glyph_names=True, notdef_outline=True)
    cutter = subset.Subsetter(options)
    cutter.populate(text="".join(_PLAIN))
    with ttLib.TTFont(findfont(FontProperties(family=_families())), fontNumber=0, recalcTimestamp=False) as font:
        for table in set(font.keys()) - _NEEDED_TABLES:
            del font[table]
        cutter.subset(font)
        font.save(path := f"{folder}/plain.ttf")
    return path
