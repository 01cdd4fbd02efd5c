"""Converts a PowerPoint presentation to text: each slide's shapes, followed by its speaker notes."""

import io
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from pptx.package import Package

from inboxes.mime.documents.limits import join_within_limits
from inboxes.mime.documents.office import markup
from inboxes.mime.documents.office.markup import DRAWING, RELATIONSHIP, Element, lines, local_name

# Font sizes are in hundredths of a point. Nobody can read text of less than 2 points.
_MIN_READABLE_SIZE = 200


def to_text(content: bytes) -> str:
    return join_within_limits(_slides(content))


def _slides(content: bytes) -> Iterator[str]:
    # pptx.Presentation() would refuse a slide show (ppsx), which differs only in its content type.
    package: Any = Package.open(io.BytesIO(content))
    presentation = package.main_document_part.presentation
    for number, slide in enumerate(presentation.slides, 1):
        if not markup.is_true(slide.element.get("show", "1")):
            yield f"[Slide {number} is hidden, and was left out.]\n"
            continue
        shapes = slide.element.find("{*}cSld/{*}spTree")
        on_slide = [shape for shape in shapes if not _is_off_slide(shape, presentation)]
        on_slide.sort(key=lambda shape: not _is_title(shape))
        texts = [_shape_text(shape, slide.part) for shape in on_slide]
        yield lines([f"[Slide {number}]", *texts, _notes(slide)]) + "\n"


def _notes(slide: Any) -> str:
    placeholder = slide.notes_slide.notes_placeholder if slide.has_notes_slide else None
    text = "" if placeholder is None else _shape_text(placeholder.element, slide.notes_slide.part)
    return f"[Speaker notes] {text}" if text else ""


def _is_title(shape: Element) -> bool:
    placeholder = shape.find("*/{*}nvPr/{*}ph")
    return placeholder is not None and placeholder.get("type") in ("title", "ctrTitle")


def _is_off_slide(shape: Element, presentation: Any) -> bool:
    corner = shape.find("*/{*}xfrm/{*}off")
    if corner is None:
        corner = shape.find("{*}xfrm/{*}off")  # Where tables and charts have it.
    if corner is None or presentation.slide_width is None:
        return False
    size = corner.getnext()
    if size is None or corner.getparent().get("rot", "0") != "0":  # A rotated shape can reach the slide.
        return False
    left, top = float(corner.get("x")), float(corner.get("y"))
    right, bottom = left + float(size.get("cx")), top + float(size.get("cy"))
    return bool(right < 0 or bottom < 0 or left > presentation.slide_width or top > presentation.slide_height)


def _shape_text(shape: Element, part: Any) -> str:
    """Return the text of a shape of any kind. `part` is the slide's part, which resolves links and charts."""
    properties = shape.find("*/{*}cNvPr")
    if properties is not None and markup.is_true(properties.get("hidden")):
        return ""
    name = local_name(shape)
    if name in ("grpSp", "Choice", "Fallback"):
        return lines(_shape_text(child, part) for child in shape.iterchildren("{*}*"))
    if name == "AlternateContent":
        # It holds the same shape twice: for current programs, and then for older ones.
        return _shape_text(shape[0], part)
    if (table := shape.find(f".//{DRAWING}tbl")) is not None:
        return _table_text(table, part)
    if (chart := shape.find(".//{*}graphicData/{*}chart")) is not None:
        return _chart_text(markup.parse(part.related_part(chart.get(f"{RELATIONSHIP}id")).blob))
    if (diagram := shape.find(".//{*}graphicData/{*}relIds")) is not None:
        return markup.smartart_text(part.related_part(diagram.get(f"{RELATIONSHIP}dm")).blob)
    return _paragraphs(shape, part)


def _table_text(table: Element, part: Any) -> str:
    def cell_text(cell: Element) -> str:
        covered = markup.is_true(cell.get("hMerge")) or markup.is_true(cell.get("vMerge"))
        return "" if covered else _paragraphs(cell, part)

    rows = ([cell_text(cell) for cell in row.iter(f"{DRAWING}tc")] for row in table.iter(f"{DRAWING}tr"))
    return lines(markup.table_row(cells) for cells in rows if any(cells))


def _chart_text(chart: Element) -> str:
    """Write a chart's title, and its data as a table with a row for each series."""
    title = "".join(text.text or "" for text in chart.iterfind(f"{{*}}chart/{{*}}title//{DRAWING}t"))
    rows = [f"[Chart] {title}".strip()]
    last_categories: dict[str, str] = {}
    for series in chart.iter("{*}ser"):
        categories = _points(series, "cat") or _points(series, "xVal")
        values = _points(series, "val") or _points(series, "yVal")
        if categories and categories != last_categories:
            rows.append(markup.table_row(["", *categories.values()]))
            last_categories = categories
        name = series.findtext("{*}tx//{*}v", "")
        rows.append(markup.table_row([name, *(values.get(index, "") for index in categories or values)]))
    return lines(rows)


def _points(series: Element, name: str) -> dict[str, str]:
    points = series.iterfind(f"{{*}}{name}//{{*}}pt")
    found: dict[str, str] = {}
    for point in points:
        found.setdefault(point.get("idx"), point.findtext("{*}v", ""))
    return found


def _paragraphs(parent: Element, part: Any) -> str:
    def url(run: Element) -> str | None:
        click = run.find(f"{DRAWING}rPr/{DRAWING}hlinkClick")
        link = None if click is None else part.rels.get(click.get(f"{RELATIONSHIP}id"))
        return link.target_ref if link and link.is_external else None

    texts = []
    for paragraph in parent.iter(f"{DRAWING}p"):
        runs = paragraph.iterchildren(f"{DRAWING}r", f"{DRAWING}fld", f"{DRAWING}br")
        # A link's label can be split over several runs.
        groups = groupby(runs, url)
        texts.append(
            "".join(markup.with_link("".join(map(_run_text, group)), link) for link, group in groups)
        )
    return lines(texts)


def _run_text(run: Element) -> str:
    if run.tag == f"{DRAWING}br":
        return "\n"
    style = run.find(f"{DRAWING}rPr")
    if style is not None:
        tiny = int(style.get("sz", _MIN_READABLE_SIZE)) < _MIN_READABLE_SIZE
        outlined = style.find(f"{DRAWING}ln/{DRAWING}solidFill") is not None
        if tiny or (style.find(f"{DRAWING}noFill") is not None and not outlined):
            return ""
    return str(run.findtext(f"{DRAWING}t", ""))
