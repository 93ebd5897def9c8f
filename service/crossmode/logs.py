"""Logs as lines of JSON. They carry ids, and never subjects' data or secrets."""

import json
import logging
import traceback
import warnings
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
log = logging.getLogger("crossmode")
_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": request_id.get(),
            **{name: value for name, value in vars(record).items() if name not in _BUILT_IN},
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own message may quote a cell or an id, so only debugging shows it.
            line["exception"] = repr(error) if log.level == logging.DEBUG else type(error).__name__
            line["traceback"] = [
                f"{frame.filename}:{frame.lineno} {frame.name}"
                for frame in traceback.extract_tb(error.__traceback__)
            ]
        return json.dumps({name: v for name, v in line.items() if v is not None}, default=str)


def configure_logs(level: int | str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    log.setLevel(level)
    # A library's warning may quote data too.
    warnings.simplefilter("default" if log.level == logging.DEBUG else "ignore")
    logging.captureWarnings(True)
