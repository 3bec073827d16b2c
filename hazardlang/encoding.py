"""Text files as people save them."""

import codecs

# Models and tables have too few words to tell older code pages apart: "café" is taken for Cyrillic.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def as_utf8(content: bytes) -> bytes | None:
    """Without a byte order mark. None if the content is not text."""
    if b"\0" not in content and (content.isascii() or content.decode(errors="replace").encode() == content):
        return content.removeprefix(codecs.BOM_UTF8)
    import chardet

    encoding = chardet.detect(content, max_bytes=len(content), include_encodings=_ENCODINGS)["encoding"]
    return None if encoding is None else content.decode(encoding, errors="backslashreplace").encode()
