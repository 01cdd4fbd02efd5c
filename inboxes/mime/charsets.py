"""The charset labels that mail really uses, and the codec for each."""

import re
from encodings.aliases import aliases


def _key(label: str) -> str:
    return re.sub(r"^x-|[^a-z0-9]", "", label.strip("\"' ").lower())


# Mailers write the narrow name and use the wider set.
_WIDER = {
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
_CODECS = {
    _key(label): _WIDER.get(codec, codec)
    for label, codec in [*aliases.items(), *((codec, codec) for codec in aliases.values())]
    if not codec.endswith("_codec") and codec not in ("rot_13", "mbcs", "tactis")
} | {_key(label): codec for codec, labels in _UNKNOWN_TO_PYTHON.items() for label in labels}


def codec(label: str) -> str:
    """With no label, or one that names no charset, it is UTF-8."""
    return _CODECS.get(_key(label[:60]), "utf_8") if label else "utf_8"


def decode(content: bytes, label: str = "") -> str:
    name = codec(label)
    if name == "iso2022_jp_ext" and b"\x1b(I" not in content:
        # Windows adds signs such as ①. The 2004 set has them in the same places, but no half-width kana.
        content = content.replace(b"\x1b$B", b"\x1b$(Q").replace(b"\x1b$@", b"\x1b$(Q")
        content, name = content.replace(b"\x1b(J", b"\x1b(B"), "iso2022_jp_2004"
    return content.decode(name, "replace")
