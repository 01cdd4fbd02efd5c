"""Resolves the formatting of a Word document, to tell which text is hidden (ECMA-376, part 1, 17.7)."""

from inboxes.mime.documents.office.markup import Element, is_true

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
# Font sizes are in half points. Nobody can read text of less than 2 points.
_MIN_READABLE_SIZE = 4
_MAX_STYLE_DEPTH = 20


def value(parent: Element | None, path: str, default: str = "") -> str:
    """Return the `val` attribute of the element at this path, which is how Word stores most settings."""
    element = None if parent is None else parent.find(path)
    return default if element is None else str(element.get(f"{W}val", default))


def is_on(setting: Element | None) -> bool:
    """Read an on/off setting, which is on if it is present and has no value."""
    return setting is not None and is_true(setting.get(f"{W}val", "true"))


def first(holders: list[Element], path: str) -> Element | None:
    """Return the setting from the first of these elements that has it."""
    for holder in holders:
        if (setting := holder.find(path)) is not None:
            return setting
    return None


class Styles:
    def __init__(self, styles: Element | None, *, white_page: bool) -> None:
        """`white_page` says that no page colour or picture can be behind the text."""
        self._white_page = white_page
        found = [] if styles is None else styles.findall(f"{W}style")
        self._by_id = {style.get(f"{W}styleId"): style for style in found}
        self._default_ids = {
            style.get(f"{W}type"): style.get(f"{W}styleId")
            for style in found
            if is_true(style.get(f"{W}default"))
        }
        self._defaults = [] if styles is None else styles.findall(f"{W}docDefaults/{W}rPrDefault")

    def of_paragraph(self, paragraph: Element | None) -> list[Element]:
        """Return the paragraph's style, followed by those that it is based on."""
        return self._chain(value(paragraph, f"{W}pPr/{W}pStyle"), "paragraph")

    def _chain(self, style_id: str, style_type: str) -> list[Element]:
        style = self._by_id.get(style_id or self._default_ids.get(style_type))
        chain: list[Element] = []
        while style is not None and len(chain) < _MAX_STYLE_DEPTH:  # Styles can be based on each other.
            chain.append(style)
            style = self._by_id.get(value(style, f"{W}basedOn"))
        return chain

    def hides(self, run: Element) -> bool:
        """Return whether a run of text is marked as hidden, is tiny, or is white on a white page."""
        paragraph = next(run.iterancestors(f"{W}p"), None)
        table = next(run.iterancestors(f"{W}tbl"), None)
        character_styles = self._chain(value(run, f"{W}rPr/{W}rStyle"), "character")
        paragraph_styles = self.of_paragraph(paragraph)
        table_styles = [] if table is None else self._chain(value(table, f"{W}tblPr/{W}tblStyle"), "table")
        # In order of precedence.
        holders = [run, *character_styles, *paragraph_styles, *table_styles, *self._defaults]
        if is_on(first(holders, f"{W}rPr/{W}vanish")):
            return True
        if run.find(f"{W}t") is None:
            return False  # Font size and colour do not apply to a drawing.
        size = value(first(holders, f"{W}rPr/{W}sz"), ".")
        if size.isdecimal() and int(size) < _MIN_READABLE_SIZE:
            return True
        if value(first(holders, f"{W}rPr/{W}color"), ".").upper() != "FFFFFF":
            return False
        return not self._may_have_background(run, [*holders, *run.iterancestors(f"{W}p")])

    def _may_have_background(self, run: Element, holders: list[Element]) -> bool:
        # Tables and text boxes have many ways to get a colour, so their text is kept.
        if not self._white_page or next(run.iterancestors(f"{W}tbl", f"{W}txbxContent"), None) is not None:
            return True
        paths = (f"{W}rPr/{W}highlight", f"{W}rPr/{W}shd", f"{W}pPr/{W}shd")
        return any(first(holders, path) is not None for path in paths)
