"""Errors as one line on standard error, and an exit code that scripts can tell apart."""

from typing import Any

import typer
from typer.core import TyperGroup

from crossmode.errors import CrossmodeError

FAILED, BAD_INPUT, NO_SERVICE = 1, 2, 3
BY_STATUS = {
    **dict.fromkeys((404, 409, 413, 422), BAD_INPUT),
    **dict.fromkeys((401, 403, 503), NO_SERVICE),
}


class ExplainedGroup(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (CrossmodeError, OSError) as error:
            typer.echo(f"Error: {error}", err=True)
            if isinstance(error, CrossmodeError):
                raise typer.Exit(BY_STATUS.get(error.status, FAILED)) from None
            is_bad_path = isinstance(error, FileNotFoundError | IsADirectoryError)
            raise typer.Exit(BAD_INPUT if is_bad_path else FAILED) from None
