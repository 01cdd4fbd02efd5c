"""Cleaning untrusted text."""

from integrations.lib.text import storable


def test_ascii_text_loses_the_same_characters_as_other_text():
    every = "".join(map(chr, range(128)))
    assert storable(every) == "\t\n\r" + every[32:127]
    assert storable(f"{every}é") == f"{storable(every)}é"
