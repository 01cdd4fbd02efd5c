"""Opens the admin's pages in Chromium, and saves pictures of them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from playwright.sync_api import Browser, Page, sync_playwright

from integrations.queue import heartbeats
from tests.support.browser import OFFLINE, PHONE, WIDE
from tests.support.needs import program
from tests.support.visitor import Visitor, document

USERS = {"admin": "admin", "member": "maria"}
SIZES = {"wide": WIDE, "phone": PHONE}
_MAX_HEIGHT = 4000
# The admin scrolls inside an element of the page, so the window must be as high as that element's content.
_CONTENT_HEIGHT = "Math.max(...[...document.querySelectorAll('html, #main')].map(one => one.scrollHeight))"
# Links that are no pages of their own.
_SKIPPED = re.compile(r"/(logout|raw|html|file)/")


def save_readme_picture(url: str, path: str, file: Path) -> None:
    admin = _visitor("admin")
    with _chromium() as browser:
        _save(_tab(browser, url, admin, {"width": 1280, "height": 760}), path, file)


def save_all_pages(url: str, folder: Path, only: str) -> None:
    """Save files such as `member-phone-inboxes-thread.png`, if their names match `only`."""
    visitors = {role: _visitor(name) for role, name in USERS.items()}
    pages = {role: _pages(visitor) for role, visitor in visitors.items()}
    visitors["anyone"], pages["anyone"] = None, {"login": "/admin/login/"}
    with _chromium() as browser:
        for role, visitor in visitors.items():
            for size, viewport in SIZES.items():
                tab = _tab(browser, url, visitor, viewport)
                for name, path in pages[role].items():
                    if re.search(only, stem := f"{role}-{size}-{name}"):
                        tab.set_viewport_size(viewport)  # type: ignore[arg-type]
                        _save(tab, path, folder / f"{stem}.png")


def _visitor(name: str) -> Any:
    return Visitor(User.objects.get(username=name))


def _pages(visitor: Any) -> dict[str, str]:
    """Follow the admin's links, and return the path of one page of each kind, by a name for its file."""
    pages = {"overview": "/admin/"}
    queue = ["/admin/"]
    for path in queue:
        for link in document(visitor.client.get(path, follow=True)).xpath("//a/@href"):
            target = re.sub(r"[?#].*", "", link)
            name = "-".join(part for part in target.split("/")[2:] if part and not part.isdecimal())
            if approval := re.fullmatch(r"/admin/approvals/(\d+)/", target):  # Each waits for another reason.
                name = f"approval-{approval[1]}"
            if target.startswith("/admin/") and name and name not in pages and not _SKIPPED.search(target):
                pages[name] = target
                queue.append(target)
    return pages


@contextmanager
def _chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium", "chromium"), args=OFFLINE)


def _tab(browser: Browser, url: str, visitor: Any, viewport: Any) -> Page:
    context = browser.new_context(
        base_url=url, viewport=viewport, reduced_motion="reduce", timezone_id="Europe/Berlin"
    )
    if visitor:
        name = settings.SESSION_COOKIE_NAME
        context.add_cookies([{"name": name, "value": visitor.client.cookies[name].value, "url": url}])
    tab = context.new_page()
    tab.goto("/admin/")  # The first page tells the server the browser's time zone.
    return tab


def _save(tab: Page, path: str, file: Path) -> None:
    for part in heartbeats.PARTS:  # No worker runs, and the front page would report that.
        heartbeats.record(part)
    tab.goto(path)
    tab.evaluate("document.fonts.ready")
    assert tab.viewport_size
    width = tab.viewport_size["width"]
    too_wide = tab.evaluate(_CONTENT_HEIGHT.replace("Height", "Width")) > width
    tab.set_viewport_size({"width": width, "height": min(tab.evaluate(_CONTENT_HEIGHT), _MAX_HEIGHT)})
    tab.screenshot(path=file, animations="disabled")
    print(f"{file}{' (the page is wider than the window)' if too_wide else ''}")
