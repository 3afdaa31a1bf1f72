"""Plain text in figures, and figures as SVG. matplotlib's settings are shared, and stay as is."""

import io
import re
from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase, GraphicsContextBase
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from matplotlib.ticker import ScalarFormatter

_POINTS_PER_INCH = 72


class _PlainNumbers(ScalarFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return re.sub(r"\$\\mathdefault\{(.*)\}\$", r"\1", super().__call__(x, pos))


def without_tex(ax: Axes) -> None:
    """TeX may not be installed, and would run users' names as commands."""
    for axis in (ax.xaxis, ax.yaxis):
        if type(axis.get_major_formatter()) is ScalarFormatter:
            formatter = _PlainNumbers(useOffset=False)
            formatter.set_scientific(False)
            axis.set_major_formatter(formatter)
    # Ticks that are made later copy the first one.
    for text in ax.findobj(Text):
        text.set_usetex(False)
        text.set_parse_math(True)  # or the backslash of an escaped dollar sign would show


class _TextRenderer(RendererSVG):
    """Writes text as text, so that the browser supplies the scripts that matplotlib lacks."""

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        font = get_font(findfont(prop))
        # A missing glyph would draw a warning. W is about as wide as a Chinese character.
        measured = "".join(c if font.get_char_index(ord(c)) else "W" for c in s)
        return super().get_text_width_height_descent(measured, prop, ismath)

    def draw_text(
        self,
        gc: GraphicsContextBase,
        x: float,
        y: float,
        s: str,
        prop: FontProperties,
        angle: float,
        ismath: Any = False,
        mtext: Text | None = None,
    ) -> None:
        if ismath:
            super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)
            return
        # The browser's font may be wider, and must then grow away from the aligned edge.
        align = mtext.get_horizontalalignment() if mtext and not angle else "left"
        share, anchor = {"center": (0.5, "middle"), "right": (1, "end")}.get(align, (0, "start"))
        x += share * self.get_text_width_height_descent(s, prop, False)[0]
        style = (
            f"font: {prop.get_size():.3g}px {prop.get_name()!r}, sans-serif; "
            f"fill: {to_hex(gc.get_rgb())}; text-anchor: {anchor}"
        )
        place = f"translate({x:.2f} {y:.2f}) rotate({-angle:g})"
        self.writer.element("text", s, style=style, transform=place)


class _Canvas(FigureCanvasBase):
    def get_renderer(self) -> _TextRenderer:
        """For the layout, which measures text."""
        return _renderer(self.figure, io.StringIO())


def _renderer(figure: Figure, file: io.StringIO) -> _TextRenderer:
    return _TextRenderer(*figure.bbox.size, file, metadata={"Date": None})


def _white_axes(size: tuple[float, float]) -> tuple[Figure, Axes]:
    figure = Figure(size, _POINTS_PER_INCH, facecolor="white", linewidth=0, layout="constrained")
    _Canvas(figure)
    ax = figure.add_subplot(facecolor="white")
    ax.spines[:].set(color="black", linewidth=0.8)
    ax.tick_params(which="both", colors="black", labelsize=10, labelbottom=True, labelleft=True)
    for label in (ax.xaxis.label, ax.yaxis.label):
        label.set(color="black", fontsize=10)
    return figure, ax


def as_svg(draw: Callable[[Axes], object], size: tuple[float, float]) -> str:
    """What ``draw`` puts on new axes. It bypasses ``savefig``, and so that method's settings."""
    figure, ax = _white_axes(size)
    draw(ax)
    without_tex(ax)
    for text in figure.findobj(Text):
        text.set_path_effects([])  # they would turn it into outlines
    renderer = _renderer(figure, file := io.StringIO())
    figure.draw(renderer)
    renderer.finalize()
    # matplotlib salts its ids at random, and the same result should give the same page.
    ids: dict[str, str] = {}
    return re.sub(
        r'(?:(?<= id=")|(?<=href="#)|(?<=url\(#))[^")]+(?=[")][^<>]*>)',
        lambda found: ids.setdefault(found[0], f"id{len(ids)}"),
        file.getvalue(),
    )
