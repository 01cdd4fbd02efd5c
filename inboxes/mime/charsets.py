"""Decodes text by its charset label or, if it has no label that fits, with chardet."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE, BOM_UTF32_BE, BOM_UTF32_LE
from contextlib import suppress
from encodings.aliases import aliases


def _normalise_label(label: str) -> str:
    """Drop case, punctuation and an `x-` prefix, so that all spellings of a label are equal."""
    return re.sub(r"^x-|[^a-z0-9]", "", label.strip("\"' ").lower())


# Mailers name a charset but use characters from a superset of it, so we decode with the superset.
_SUPERSETS = {
    "ascii": "utf_8",
    "latin_1": "cp1252",
    "iso8859_9": "cp1254",
    "iso8859_11": "cp874",
    "tis_620": "cp874",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
    "euc_jp": "euc_jis_2004",
    "iso2022_jp": "iso2022_jp_ext",
    "big5": "big5hkscs",
}
# For each codec, the labels that occur in mail but are missing from Python's aliases.
_UNKNOWN_TO_PYTHON = {
    "cp949": ["ks_c_5601-1989", "ksc_5601", "csksc56011987", "windows-949", "iso-ir-149"],
    "cp932": ["windows-31j", "windows-932"],
    "cp874": ["windows-874", "dos-874", "cp874"],
    "gb18030": ["gb_2312-80", "csgb2312", "windows-936"],
    "big5hkscs": ["cn-big5", "x-x-big5", "windows-950"],
    "cp850": ["dos-850", "windows-850"],
    "cp866": ["dos-866", "windows-866"],
    "utf_7": ["csunicode11utf7"],
    "iso8859_8": ["iso-8859-8-i", "iso-8859-8-e", "csiso88598i"],
    "iso8859_6": ["iso-8859-6-i", "iso-8859-6-e"],
    "iso2022_jp_ext": ["cp50220", "cp50221", "iso-2022-jp-ms"],
    "koi8_r": ["koi8", "koi"],
    "koi8_u": ["koi8-u", "koi8-ru"],
    "mac_roman": ["mac", "csmacintosh"],
    "mac_cyrillic": ["mac-ukrainian"],
    "mac_latin2": ["mac-ce"],
    "iso8859_15": ["latin-9", "csisolatin9"],
    "utf_16": ["unicode", "ucs-2", "iso-10646-ucs-2"],
    "cp1252": ["ansi", "win-1252"],
    "cp1251": ["win-1251"],
    "cp1250": ["win-1250"],
}

# UTF-32 comes first, because its little-endian mark begins with that of UTF-16.
_BYTE_ORDER_MARKS = {
    BOM_UTF32_LE: "utf_32",
    BOM_UTF32_BE: "utf_32",
    BOM_UTF16_LE: "utf_16",
    BOM_UTF16_BE: "utf_16",
    BOM_UTF8: "utf_8_sig",
}


def _codecs_by_label() -> dict[str, str]:
    own_names = [(name, name) for name in aliases.values()]
    codecs = {}
    for label, name in [*aliases.items(), *own_names]:
        # Skip codecs that are not charsets (such as hex and zlib) or are not available everywhere.
        if not name.endswith("_codec") and name not in ("rot_13", "mbcs", "tactis"):
            codecs[_normalise_label(label)] = _SUPERSETS.get(name, name)
    for name, labels in _UNKNOWN_TO_PYTHON.items():
        for label in labels:
            codecs[_normalise_label(label)] = name
    return codecs


_CODECS = _codecs_by_label()


def codec(label: str) -> str:
    """Return the name of the Python codec for a label, or UTF-8 if the label names none."""
    return _known_codec(label) or "utf_8"


def _known_codec(label: str) -> str | None:
    return _CODECS.get(_normalise_label(label[:60])) if label else None


def decode(content: bytes, label: str = "") -> str:
    """Decode text. A byte order mark decides first, then the label, and then chardet."""
    for mark, name in _BYTE_ORDER_MARKS.items():
        if content.startswith(mark):
            return content.decode(name, "replace")
    if _known_codec(label):
        with suppress(UnicodeError):
            return decode_as_labelled(content, label, errors="strict")

    import chardet

    # Without the limit to today's charsets, a short text can be taken for an old DOS or Mac one.
    guess = chardet.detect(content, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
    return content.decode(guess["encoding"] or "utf_8", "replace")


def decode_as_labelled(content: bytes, label: str = "", errors: str = "replace") -> str:
    """Decode text by its label alone, with replacement characters for the bytes that don't fit.

    Mail identities and part numbers are computed from this, so that no guess of a library can change them.
    """
    name = codec(label)
    if name == "iso2022_jp_ext" and b"\x1b(I" not in content:
        # Windows adds characters such as ① to ISO-2022-JP. The 2004 character set has them at the same code
        # points, so rewrite the escape sequences to select that set. It lacks half-width kana (ESC ( I), so
        # text that uses those is left alone.
        content = content.replace(b"\x1b$B", b"\x1b$(Q").replace(b"\x1b$@", b"\x1b$(Q")
        content = content.replace(b"\x1b(J", b"\x1b(B")
        name = "iso2022_jp_2004"
    return content.decode(name, errors)
