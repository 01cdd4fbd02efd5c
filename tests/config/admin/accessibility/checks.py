"""What every page of the admin must pass: axe-core, use without a mouse, and a phone's width."""

from urllib.parse import urlsplit

from integrations.admin.markup import url_of
from tests.support.browser import PHONE, WIDE, resize
from tests.support.visitor import admin_pages

# Unfold makes a control out of any element with a click handler. The filter's backdrop only closes it.
MOUSE_ONLY = """() =>
  [...document.querySelectorAll("#page [x-on\\\\:click]:not(#changelist-filter-close, input)")]
  .filter((element) => element.checkVisibility() && !element.matches("a[href], button, [tabindex]"))
  .map((element) => `only for a mouse: ${element.outerHTML.slice(0, 200)}`)"""


def lists_and_add_forms():
    return [url for model in admin_pages() for url in (url_of(model), url_of(model, "add"))]


def faults_of(axe):
    page = axe.page
    found = [*axe.serious_faults(), *page.evaluate(MOUSE_ONLY)]
    resize(page, PHONE)
    if not page.evaluate("document.documentElement.scrollWidth <= innerWidth"):
        found.append("it is wider than a phone")
    page.set_viewport_size(WIDE)
    return [f"{urlsplit(page.url).path}: {fault}" for fault in found]
