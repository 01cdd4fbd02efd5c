"""A Word document reads as a person sees it."""

import random

import docx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from inboxes.mime.documents import office
from tests.support.documents import saved, unzipped, zipped

NAMESPACES = nsdecls("w", "r", "wp", "m") + ' xmlns:mc="urn:compatibility" xmlns:v="urn:vml"'


def read(document):
    return office.to_text(saved(document))


def add(document, xml):
    for block in parse_xml(f"<w:body {NAMESPACES}>{xml}</w:body>"):
        document.element.body.sectPr.addprevious(block)
    return document


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(instruction, result):
    begin, separate, end = (
        f'<w:r><w:fldChar w:fldCharType="{position}"/></w:r>' for position in ("begin", "separate", "end")
    )
    return f"{begin}<w:r><w:instrText>{instruction}</w:instrText></w:r>{separate}{run(result)}{end}"


def text_box(attributes=""):
    box = f"<w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent>"
    return (
        f"<w:r><mc:AlternateContent><mc:Choice><w:drawing>"
        f"<wp:anchor><wp:docPr {attributes}/>{box}</wp:anchor>"
        f"</w:drawing></mc:Choice><mc:Fallback><w:pict><v:shape>{box}</v:shape></w:pict></mc:Fallback>"
        "</mc:AlternateContent></w:r>"
    )


WHITE = '<w:color w:val="FFFFFF"/>'
CHECK_BOX = "<w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData>"


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        (run("x", "<w:vanish/>"), ""),
        (run("x", '<w:vanish w:val="0"/>'), "x"),
        (run("x", "<w:webHidden/>"), "x"),
        (run("x", '<w:sz w:val="2"/>'), ""),
        (run("x", WHITE), ""),
        (run("x", WHITE + '<w:shd w:fill="000000"/>'), "x"),
        (f"<w:ins>{run('new')}</w:ins><w:del><w:r><w:delText>old</w:delText></w:r></w:del>", "new"),
        (f"<w:moveFrom>{run('there')}</w:moveFrom><w:moveTo>{run('here')}</w:moveTo>", "here"),
        (f"<w:sdt><w:sdtPr/><w:sdtContent>{run('filled in')}</w:sdtContent></w:sdt>", "filled in"),
        ("<w:r><w:tab/><w:t>a</w:t><w:noBreakHyphen/><w:br/><w:t>b</w:t></w:r>", "\ta-\nb"),
        (run("a", "<w:strike/>") + run("b", "<w:strike/>") + run("c"), "~~ab~~c"),
        (f"<m:f><m:num>{run('1')}</m:num><m:den>{run('2')}</m:den></m:f>", "(1)/(2)"),
        (field("PAGE", "3"), "3"),
        (field(' HYPERLINK "https://example.org/a" ', "Pay"), "Pay (https://example.org/a)"),
        (f'<w:r><w:fldChar w:fldCharType="begin">{CHECK_BOX}</w:fldChar></w:r>', "☒"),
        (text_box(), "\nBoxed"),
        (text_box('hidden="1"'), ""),
    ],
)
def test_what_a_paragraph_shows(xml, expected):
    assert read(add(docx.Document(), f"<w:p>{run(':')}{xml}</w:p>")) == f":{expected}"


def test_a_style_hides_text_unless_the_run_overrides_it():
    document = docx.Document()
    document.styles.add_style("Secret", WD_STYLE_TYPE.PARAGRAPH).font.hidden = True
    document.styles.add_style("Derived", WD_STYLE_TYPE.PARAGRAPH).base_style = document.styles["Secret"]
    document.styles.add_style("Aside", WD_STYLE_TYPE.CHARACTER).font.hidden = True
    document.add_paragraph("hidden", "Derived").add_run("One").font.hidden = False
    document.add_paragraph("Two").add_run("hidden", "Aside")
    assert read(document) == "One\nTwo"


def test_tables_keep_their_place_their_rows_and_their_empty_cells():
    document = docx.Document()
    document.add_paragraph("Before")
    table = document.add_table(3, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Wide"
    table.cell(0, 2).text, table.cell(1, 1).text, table.cell(2, 0).text = "a|b", "Two\nlines", "Deleted"
    table.rows[2]._tr.get_or_add_trPr().append(parse_xml(f"<w:del {NAMESPACES}/>"))
    document.add_paragraph("After")
    assert read(document) == "Before\n| Wide |  | a\\|b |\n|  | Two lines |  |\nAfter"


def test_headers_footers_links_and_notes():
    document = docx.Document()
    section = document.sections[0]
    section.header.paragraphs[0].text, section.footer.paragraphs[0].text = "Top", "Bottom"
    section.first_page_header.paragraphs[0].text = "Switched off"
    notes = "".join(f'<w:footnote w:id="{n}"><w:p>{run(f"Note {n}")}</w:p></w:footnote>' for n in (7, 8))
    xml = f"<w:footnotes {NAMESPACES}>{notes}</w:footnotes>".encode()
    part = Part(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, xml, document.part.package)
    document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    link = document.part.relate_to("https://example.org/t", RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
    add(
        document,
        f'<w:p><w:hyperlink r:id="{link}">{run("Terms")}</w:hyperlink>'
        '<w:r><w:footnoteReference w:id="7"/></w:r>'
        '<w:del><w:r><w:footnoteReference w:id="8"/></w:r></w:del></w:p>',
    )
    document.add_comment(document.add_paragraph().add_run("Rent"), "Too high", author="Bo")
    assert read(document).split("\n") == [
        "[Header] Top",
        "Terms (https://example.org/t)[footnote 1]",
        "Rent[comment 1]",
        "[Footnote 1] Note 7",
        "[Comment 1 by Bo] Too high",
        "[Footer] Bottom",
    ]


def test_a_reference_to_a_missing_part_is_ignored():
    entries = unzipped(saved(add(docx.Document(), f"<w:p>{run('Text')}</w:p>")))
    del entries["word/theme/theme1.xml"]
    assert office.to_text(zipped(entries)) == "Text"


def test_list_items_get_their_numbers():
    document = docx.Document()
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:numFmt w:val="{kind}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (kind, text) in enumerate([("upperRoman", "%1."), ("lowerLetter", "%1.%2)")])
    )
    document.part.numbering_part.element.extend(
        parse_xml(
            f'<w:numbering {NAMESPACES}><w:abstractNum w:abstractNumId="90">{levels}</w:abstractNum>'
            '<w:num w:numId="90"><w:abstractNumId w:val="90"/></w:num></w:numbering>'
        )
    )
    for depth in (0, 1, 1, 0, 1):
        numbering = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="90"/></w:numPr>'
        add(document, f"<w:p><w:pPr>{numbering}</w:pPr>{run('x')}</w:p>")
    document.add_paragraph("x", "List Bullet")
    assert read(document).split("\n") == ["I. x", "I.a) x", "I.b) x", "II. x", "II.a) x", "- x"]


def test_any_nesting_shows_exactly_the_visible_words_in_order():
    chance, visible = random.Random(12), []

    def content(depth, shown):
        if depth == 0:
            word, hidden = f"w{chance.getrandbits(40)}", chance.random() < 0.3
            if shown and not hidden:
                visible.append(word)
            return run(f"{word} ", "<w:vanish/>" if hidden else "")
        tag = chance.choice(["ins", "del", "smartTag", "hyperlink", "moveFrom", "moveTo", "customXml"])
        shown = shown and tag not in ("del", "moveFrom")
        return f"<w:{tag}>{content(depth - 1, shown)}{content(depth - 1, shown)}</w:{tag}>"

    xml = "".join(f"<w:p>{content(chance.randrange(4), True)}</w:p>" for _ in range(100))
    assert read(add(docx.Document(), xml)).split() == visible
