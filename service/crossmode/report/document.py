"""A result as one self-contained HTML file."""

from html import escape

from crossmode.analyses.result import Result


def render_report(result: Result) -> str:
    notices = "".join(f"<li>{escape(notice)}</li>" for notice in result.notices)
    return (
        f"<!doctype html><title>crossmode</title><p>{result.n_subjects} subjects<ul>{notices}</ul>"
    )
