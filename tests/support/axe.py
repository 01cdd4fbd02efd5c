"""Runs axe-core, which finds faults of accessibility, on the page in a Chromium tab."""

from pathlib import Path

import axe_playwright_python

AXE = Path(axe_playwright_python.__file__).parent / "axe.min.js"
CHECKS = Path(__file__).with_name("axe.js")


class Axe:
    def __init__(self, page):
        """Make this before the tab opens the first page that is to be checked."""
        self.page = page
        # The styles of text whose contrast is already measured. axe.js explains why.
        self.measured = []
        page.add_init_script(f"if (window === top) {{ {AXE.read_text()}\n{CHECKS.read_text()} }}")

    def serious_faults(self):
        """Return the page's serious and critical faults, in the light and in the dark theme."""
        self.page.wait_for_load_state()
        self.page.wait_for_function("!document.documentElement.hasAttribute('x-cloak')")
        found = self.page.evaluate("(measured) => findFaults(measured)", "\n".join(self.measured))
        self.measured += found["measured"]
        return found["faults"]
