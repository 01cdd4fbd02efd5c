"""A PowerPoint presentation reads as a person sees it."""

from pptx import Presentation
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Pt

from inboxes.mime.documents import office
from tests.support.documents import saved

PLACE = (0, 0, 1000, 1000)


def new_slide(presentation, title):
    slide = presentation.slides.add_slide(presentation.slide_layouts[5])
    slide.shapes.title.text = title
    return slide


def add_text(shapes, text, place=PLACE):
    run = shapes.add_textbox(*place).text_frame.paragraphs[0].add_run()
    run.text = text
    return run


def test_groups_links_tables_charts_and_notes():
    presentation = Presentation()
    slide = new_slide(presentation, "Plan")
    inner_group = slide.shapes.add_group_shape().shapes.add_group_shape()
    add_text(inner_group.shapes, "Grouped").hyperlink.address = "https://example.org/a"
    table = slide.shapes.add_table(2, 2, *PLACE).table
    table.cell(0, 0).text, table.cell(0, 1).text, table.cell(1, 1).text = "Who", "When", "May"
    data = CategoryChartData()
    data.categories = ["Q1", "Q2"]
    data.add_series("Sales", [None, 7])
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, *PLACE, data)
    slide.notes_slide.notes_text_frame.text = "Speak slowly"
    assert office.to_text(saved(presentation)).split("\n") == [
        "[Slide 1]",
        "Plan",
        "Grouped (https://example.org/a)",
        "| Who | When |",
        "|  | May |",
        "[Chart]",
        "|  | Q1 | Q2 |",
        "| Sales |  | 7 |",
        "[Speaker notes] Speak slowly",
    ]


def test_hidden_slides_and_shapes_are_left_out():
    presentation = Presentation()
    hidden = new_slide(presentation, "secret")
    hidden.element.set("show", "0")
    hidden.notes_slide.notes_text_frame.text = "secret"
    slide = new_slide(presentation, "Shown")
    group = slide.shapes.add_group_shape()
    add_text(group.shapes, "secret")
    group.element.find("*/{*}cNvPr").set("hidden", "1")
    add_text(slide.shapes, "secret", (-5000, 0, 1000, 1000))
    add_text(slide.shapes, "secret").font.size = Pt(1)
    assert office.to_text(saved(presentation)) == "[Slide 1 is hidden, and was left out.]\n\n[Slide 2]\nShown"
