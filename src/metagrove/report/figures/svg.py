"""A drawing as SVG that keeps its text as text, and has no ids, so that a page can hold many."""

from html import escape

from metagrove.report.figures.drawing import WHITE, Dots, Drawing, Paths, Text

# None of these is wider than the font that the text was measured in.
_FONTS = "Arial, Helvetica, 'Liberation Sans', 'Noto Sans', 'DejaVu Sans', sans-serif"


def svg(drawing: Drawing) -> str:
    width, height = _short(drawing.width), _short(drawing.height)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" '
        f'viewBox="0 0 {width} {height}" font-family="{_FONTS}" stroke-linejoin="round">',
        f'<rect width="{width}" height="{height}" fill="{WHITE}"/>',
    ]
    for mark in drawing.marks:
        if isinstance(mark, Text):
            lines.append(_text(mark))
        else:
            lines.append(_dots(mark) if isinstance(mark, Dots) else _paths(mark))
    return "\n".join([*lines, "</svg>\n"])


def _short(value: float) -> str:
    return f"{round(value, 2) + 0:g}"


def _text(mark: Text) -> str:
    x, y = _short(mark.x), _short(mark.y)
    style = f'font-size="{mark.size:g}" fill="{mark.color}" text-anchor="{mark.anchor}"'
    if mark.bold:
        style += ' font-weight="bold"'
    if mark.upright:
        style += f' transform="rotate(-90 {x} {y})"'
    return f'<text x="{x}" y="{y}" {style}>{escape(mark.text)}</text>'


def _paint(mark: Paths | Dots, width: float) -> str:
    style = f'fill="{mark.fill or "none"}"'
    if mark.stroke:
        style += f' stroke="{mark.stroke}" stroke-width="{width:g}"'
    if mark.opacity < 1:
        style += f' fill-opacity="{mark.opacity:g}"'
    return style


def _paths(mark: Paths) -> str:
    end = "Z" if mark.fill else ""
    steps = "".join(
        "M" + " ".join(f"{_short(x)} {_short(y)}" for x, y in path) + end for path in mark.paths
    )
    dash = f' stroke-dasharray="{" ".join(map(_short, mark.dash))}"' if mark.dash else ""
    return f'<path d="{steps}" {_paint(mark, mark.width)}{dash}/>'


def _dots(mark: Dots) -> str:
    circles = "".join(
        f'<circle cx="{x:g}" cy="{y:g}" r="{mark.radius:g}"/>' for x, y in mark.centres.tolist()
    )
    return f"<g {_paint(mark, mark.EDGE)}>{circles}</g>"
