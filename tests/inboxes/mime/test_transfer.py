"""The size of an attachment is counted without decoding it, and must be that of the decoded file."""

import base64

from hypothesis import given
from hypothesis import strategies as st

from inboxes.mime import transfer

PIECES = [b"A", b"Ab", b"QUJD", b"+/", b"=", b"==", b"\r\n", b"\n" * 100, b" ", b"-_", b"\n-- \nA footer"]


@given(st.binary(max_size=200))
def test_the_size_of_valid_base64(file):
    assert transfer.decoded_size(base64.encodebytes(file).replace(b"\n", b"\r\n"), "base64") == len(file)


@given(st.lists(st.sampled_from(PIECES), max_size=8), st.sampled_from(["base64", "quoted-printable", ""]))
def test_the_size_of_anything_else(pieces, encoding):
    content = b"".join(pieces)
    assert transfer.decoded_size(content, encoding) == len(transfer.decode(content, encoding))
