"""A text file as a stream of UTF-8 chunks, whatever its compression, encoding and line ends."""

import codecs
import gzip
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import numpy as np

from crossmode.data.readers.sizes import check_expanded
from crossmode.errors import InvalidInputError
from crossmode.limits import Limits

CHUNK_BYTES = 2**19
# Given every encoding to choose from, detectors take short Western files for other scripts.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def text_chunks(file: BinaryIO, encoding: str | None, limits: Limits) -> Iterator[bytes]:
    """Lines end in LF or CRLF."""
    for chunk in _as_utf8(_expanded(file, limits), encoding):
        first = chunk.find(b"\r", 0, -1)
        old_mac = first >= 0 and chunk[first + 1 : first + 2] not in b"\r\n"
        yield chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if old_mac else chunk


def count_of(byte: bytes, text: bytes | memoryview) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(byte)))


def _expanded(file: BinaryIO, limits: Limits) -> Iterator[bytes]:
    file.seek(0)
    gzipped = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file) if gzipped else file
    while chunk := stream.read(CHUNK_BYTES):
        check_expanded(stream.tell(), limits)
        yield chunk


def _as_utf8(chunks: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
    """ASCII passes untouched. The first chunk that holds anything else tells the encoding."""
    for chunk in chunks:
        if encoding is None and chunk.isascii() and b"\0" not in chunk:
            yield chunk
            continue
        sample = chunk + next(chunks, b"")
        encoding = encoding or _detected(sample)
        try:
            for text in codecs.iterdecode(chain([sample], chunks), encoding):
                yield text.removeprefix("\ufeff").encode()
        except UnicodeError as error:
            raise InvalidInputError(
                f"The file is not all {encoding} text ({error}). Save it as UTF-8, or set "
                "options.encoding.",
                "options.encoding",
            ) from error


def _detected(sample: bytes) -> str:
    import chardet

    found = chardet.detect(sample, max_bytes=len(sample), include_encodings=ENCODINGS)
    if (encoding := found["encoding"]) is None:
        raise InvalidInputError(
            f"The file is not text: it holds {sample[:12]!r}. If it is a workbook, an archive or "
            "an array, give its name that format's ending; otherwise export it again.",
            "file",
        )
    return encoding
