"""Sanitises a mail's HTML for an iframe, so that it runs and loads nothing and cannot reach the admin."""

import re
from base64 import b64encode
from collections.abc import Mapping
from html import escape
from urllib.parse import unquote

import nh3
from django.http import HttpResponse

from email_tools.admin import review

# Parsing deeply nested tags takes quadratic time.
_MAX_TAGS = 20_000
# A picture counts each time that it is shown. One that no longer fits is left out.
_MAX_IMAGE_BYTES = 25 << 20
# How the files of each type of picture begin.
_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"RIFF....WEBP",
    "image/avif": rb"....ftypavi[fs]",
    "image/bmp": rb"BM",
    "image/x-icon": rb"\x00\x00\x01\x00",
}
_POLICY = (
    "sandbox allow-popups allow-popups-to-escape-sandbox; "
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)
_FRAME = """<!doctype html><style>
body { font: 14px/1.5 sans-serif; background: #fff; overflow-wrap: anywhere } img { max-width: 100% }
small, sub, sup { font-size: inherit } pre { white-space: pre-wrap }
</style>"""
_LAYOUT = {
    "style",
    "align",
    "valign",
    "width",
    "height",
    "bgcolor",
    "background",
    "color",
    "colspan",
    "rowspan",
    "dir",
    "alt",
}
# None of these can take a URL.
_STYLES = {
    *(
        "color",
        "background-color",
        "font-family",
        "font-weight",
        "font-style",
        "text-align",
        "text-decoration",
    ),
    *("padding", "border", "border-left", "border-radius", "border-collapse", "max-width", "vertical-align"),
}
# Without colours, sizes and fonts, nothing can blend text into its background or push it out of sight.
_PLAIN_LAYOUT = {"align", "valign", "colspan", "rowspan", "alt"}


def _file_at(url: str, files: Mapping[str, tuple[str, bytes]]) -> tuple[str, bytes]:
    """Return the mail's own file that a URL means. A `cid:` URL is percent-encoded (RFC 2392)."""
    name = re.sub(r"(?i)\Acid:", "", url.strip())
    for spelling in (name, unquote(name).strip("<> ")):
        if spelling in files:
            return files[spelling]
    # Mail programs do not mind the case, so senders get it wrong.
    return next((file for key, file in files.items() if key.lower() == spelling.lower()), ("", b""))


def _picture_type(declared: str, content: bytes) -> str:
    """Return the type to show a file as, or '' if it is no picture. Many are sent as `octet-stream`."""
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, content, re.DOTALL):
            return kind
    return declared if declared in _SIGNATURES else ""


def response(html: str, images: Mapping[str, tuple[str, bytes]], *, styled: bool = True) -> HttpResponse:
    """Build the iframe's response. `images` maps each Content-ID to the file's content type and bytes."""
    bytes_left = _MAX_IMAGE_BYTES
    formatted = "<".join(html.split("<", _MAX_TAGS)[:_MAX_TAGS])

    def attribute(tag: str, name: str, value: str) -> str | None:
        nonlocal bytes_left
        if name == "href":
            return value if re.match(r"(?i)https?://|mailto:|tel:", value) else None
        if name not in ("src", "background"):
            return value
        declared, content = _file_at(value, images)
        if (kind := _picture_type(declared, content)) and len(content) <= bytes_left:
            bytes_left -= len(content)
            return f"data:{kind};base64,{b64encode(content).decode()}"
        return value if re.match(r"data:image/(png|jpeg|gif|webp);", value) else None

    clean = nh3.clean(
        formatted,
        tags=nh3.ALLOWED_TAGS | {"font"},
        clean_content_tags={"script", "style", "title"},
        attributes={"*": _LAYOUT if styled else _PLAIN_LAYOUT, "a": {"href"}, "img": {"src"}},
        attribute_filter=attribute,
        filter_style_properties=_STYLES,
        url_schemes={"http", "https", "mailto", "tel", "cid", "data"},
        set_tag_attribute_values={"a": {"target": "_blank"}},
    )
    if rest := html[len(formatted) :]:
        text = escape(review.read_html(rest).text)
        clean += f"<hr><p>This mail has too many tags, so the rest is shown as text.</p><pre>{text}</pre>"
    headers = {
        "Content-Security-Policy": _POLICY,
        "X-Frame-Options": "SAMEORIGIN",
        "Referrer-Policy": "no-referrer",
    }
    return HttpResponse(_FRAME + clean, headers=headers)
