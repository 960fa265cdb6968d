"""The report as an SVG badge that loads nothing."""

from xml.etree.ElementTree import Element, SubElement, tostring

from dra_conformance.report import feature_table
from dra_conformance.text import one_line
from dra_conformance.verdict.model import Report

# By this a later run knows that it may replace the file.
MARK = 'class="dra-conformance"'
_COLOURS = {"passed": "#1a7f37", "partial": "#8a6100", "failed": "#d1242f", "error": "#8250df"}
_MOST_CHARACTERS = 100
_CHARACTER_WIDTH, _PADDING = 6.2, 7


def render(report: Report) -> bytes:
    """For a report that has a statement."""
    parts = [("DRA conformance", "#24292f"), (_tested(report), "#57606a"), _result(report)]
    widths = [round(len(text) * _CHARACTER_WIDTH) for text, _ in parts]
    size = {"width": str(sum(widths) + 2 * _PADDING * len(parts)), "height": "20"}
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "class": "dra-conformance", "role": "img"} | size)
    SubElement(svg, "title").text = ": ".join(text for text, _ in parts)
    font = {"fill": "#fff", "font-family": "Verdana,DejaVu Sans,sans-serif", "font-size": "11"}
    left = 0
    for (text, colour), width in zip(parts, widths, strict=True):
        SubElement(svg, "rect", x=str(left), width=str(width + 2 * _PADDING), height="20", fill=colour)
        # The viewer's font is not known, so the text is fitted to its box.
        fitted = {"textLength": str(width), "lengthAdjust": "spacingAndGlyphs"}
        SubElement(svg, "text", font | fitted, x=str(left + _PADDING), y="14").text = text
        left += width + 2 * _PADDING
    return tostring(svg, encoding="unicode").encode() + b"\n"


def _tested(report: Report) -> str:
    drivers = {f"{one.driver} {one.driver_version or ''}".strip() for one in report.statements}
    versions = list(dict.fromkeys(one.kubernetes for one in report.statements if one.kubernetes))
    text = drivers.pop() if len(drivers) == 1 else f"{len(report.statements)} runs"
    text = one_line(text + (f", Kubernetes {', '.join(versions)}" if versions else ""))
    return text if len(text) <= _MOST_CHARACTERS else f"{text[: _MOST_CHARACTERS - 3]}..."


def _result(report: Report) -> tuple[str, str]:
    """Of several runs, what holds for all of them."""
    if report.verdict != "passed":
        return report.verdict, _COLOURS[report.verdict]
    core, *named = ({cell.status for cell in cells} for _, cells in feature_table.features(report.statements))
    if core != {"conforms"}:
        return "core not tested", _COLOURS["partial"]
    conforming, failing = named.count({"conforms"}), sum("fails" in statuses for statuses in named)
    text = f"core + {conforming} feature{'s' * (conforming > 1)}" if conforming else "core"
    if failing:
        return f"passed: {text}; {failing} failing", _COLOURS["partial"]
    return f"passed: {text}", _COLOURS["passed"]
