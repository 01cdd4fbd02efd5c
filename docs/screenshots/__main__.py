"""Makes the README's picture, or screenshots of every admin page. Run it as `make screenshots`.

It fills a throwaway installation with made-up mail on example domains, and opens that in Chromium.
"""

import argparse
import logging
import os
from pathlib import Path

import django
from django.conf import settings

README_PICTURE = Path(__file__).parents[2] / "docs/images/conversation.png"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--all-pages",
        type=Path,
        metavar="FOLDER",
        help="instead of the README's picture, save every page here: wide and narrow, as admin and member",
    )
    parser.add_argument(
        "--only",
        default="",
        metavar="REGEX",
        help="of those, only files whose name matches: admin-wide-.*thread",
    )
    options = parser.parse_args()

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # They make a throwaway data folder.
    # Playwright keeps an event loop in this thread, and Django would refuse every query because of it.
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
    django.setup()
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, "testserver"]  # For Django's test client.
    logging.disable(logging.WARNING)
    from . import browser, installation, sample_data

    with installation.running() as url:
        conversation_url = sample_data.fill()
        if options.all_pages:
            browser.save_all_pages(url, options.all_pages, options.only)
        else:
            browser.save_readme_picture(url, conversation_url, README_PICTURE)


main()
