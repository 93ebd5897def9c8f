"""Receive an upload straight into its folder. Starlette's form reader would spool a copy first."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from pydantic_core import from_json
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from crossmode.api.routing import limited, require_type
from crossmode.data.companions import COMPANION_ROLES
from crossmode.data.readers.options import ReadOptions
from crossmode.data.readers.upload import File, Upload
from crossmode.errors import InvalidInputError, TooLargeError, listing
from crossmode.settings import Settings
from crossmode.store.engines import storage_errors

ROLES = ("file", *COMPANION_ROLES)
BATCH_BYTES, LARGE_BYTES = 2**20, 2**23


async def receive_upload(
    request: Request, folder: Path, settings: Settings, on_large: Callable[[Upload, int], None]
) -> Upload:
    """Once a large `file` has begun, `on_large` is given the form so far and the body's length."""
    require_type(request, "multipart/form-data")
    boundary = parse_options_header(request.headers["content-type"])[1].get(b"boundary", b"")
    try:
        with storage_errors(), ExitStack() as open_files:
            form = _Form(folder, boundary, open_files, settings)
            await _pour(request, form, settings.max_upload_bytes, on_large)
    except FormParserError:
        form = None
    if form is None or not form.complete:
        raise HTTPException(400, "The multipart form is malformed or cut short. Send it again.")
    if "file" not in form.files:
        raise InvalidInputError("The form has no `file`. With curl, add -F file=@PATH.", "file")
    return form.upload()


async def _pour(
    request: Request, form: _Form, most: int, on_large: Callable[[Upload, int], None]
) -> None:
    """A thread writes one batch to disk while the next one arrives."""
    batch: list[bytes] = []
    size, writing = 0, asyncio.create_task(asyncio.sleep(0))
    length = int(request.headers.get("content-length", 0))
    untold = length >= LARGE_BYTES
    try:
        async for part in limited(request, most, "CROSSMODE_MAX_UPLOAD_BYTES"):
            batch.append(part)
            if (size := size + len(part)) >= BATCH_BYTES or (untold and not form.files):
                await writing
                writing = asyncio.create_task(asyncio.to_thread(form.feed, batch))
                batch, size = [], 0
                if untold:
                    await writing
                    if form.role == "file" and "file" in form.files:
                        untold = False
                        on_large(form.upload(), length)
    finally:
        await writing
    await asyncio.to_thread(form.feed, batch)


class _Form:
    def __init__(
        self, folder: Path, boundary: bytes, open_files: ExitStack, settings: Settings
    ) -> None:
        self.files: dict[str, File] = {}
        self.options = BytesIO()
        # The part that is being received.
        self.role = ""
        self.complete = False
        self._folder, self._open_files, self._settings = folder, open_files, settings
        self._seen: set[str] = set()
        self._header, self._value, self._disposition = b"", b"", b""
        self._sink: BinaryIO | None = None
        # Whether the parser passed on all of the last batch that it saw as a part's data.
        self._batch, self._holds_nothing = b"", False
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header_field,
                "on_header_value": self._on_header_value,
                "on_header_end": self._on_header_end,
                "on_headers_finished": self._on_headers_finished,
                "on_part_data": self._on_part_data,
                "on_end": self._on_end,
            },
        )

    def upload(self) -> Upload:
        files, options = dict(self.files), _options(self.options.getvalue())
        return Upload(files.pop("file"), options, files, self._settings.limits)

    def feed(self, batch: list[bytes]) -> None:
        # As one piece: each write hands the interpreter to the other thread and waits for it.
        data = b"".join(batch)
        # A boundary begins with a carriage return, which is far quicker to look for.
        if self._holds_nothing and b"\r" not in data:
            self._on_part_data(data, 0, len(data))
        else:
            self._batch, self._holds_nothing = data, False
            self._parser.write(data)

    def _on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._value += data[start:end]

    def _on_header_end(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = self._value
        self._header, self._value = b"", b""

    def _on_headers_finished(self) -> None:
        parameters, self._disposition = parse_options_header(self._disposition)[1], b""
        role = parameters.get(b"name", b"").decode(errors="replace")
        name = parameters.get(b"filename", b"").decode(errors="replace")
        if role not in (*ROLES, "options") or role in self._seen:
            raise InvalidInputError(
                f"The form has an unknown or repeated part, {listing([role])}. It takes one each "
                f"of {listing(ROLES)}, and 'options', a JSON object that holds all other choices."
            )
        self._seen.add(role)
        self.role = role
        if role == "options":
            self._sink = self.options
        elif name:
            self.files[role] = File(self._folder / role, PureWindowsPath(name).name[-255:])
            self._sink = self._open_files.enter_context(self.files[role].path.open("wb"))
        else:
            # Browsers send a part with no name or data for a file input that was left empty.
            self._sink = None

    def _on_part_data(self, data: bytes, start: int, end: int) -> None:
        self._holds_nothing |= data is self._batch and end == len(data)
        if self._sink is not None:
            self._sink.write(memoryview(data)[start:end])
        elif end > start:
            role = self.role
            raise InvalidInputError(
                f"`{role}` was sent as text, with no file name to tell its format. With curl, use "
                f"-F {role}=@PATH.",
                role,
            )
        if self.options.tell() > (most := self._settings.max_request_bytes):
            raise TooLargeError(f"`options` is over the limit of {most:,} bytes.", "options")

    def _on_end(self) -> None:
        self.complete = True


def _options(text: bytes) -> ReadOptions:
    try:
        data = from_json(text.strip() or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise InvalidInputError(
            f'`options` is not valid JSON: {error}. An example is {{"id_column": "subject"}}.',
            "options",
        ) from None
    try:
        return ReadOptions.model_validate(data)
    except ValidationError as error:
        errors = [{**each, "loc": ("body", "options", *each["loc"])} for each in error.errors()]
        raise RequestValidationError(errors, body={"options": data}) from None
