import json
import re
from html import unescape

import pytest

from crossmode.report.document import render_report
from tests.support.report_cases import AWKWARD, SPECS, result_of


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("case", SPECS)
def test_every_kind_of_job_gives_a_whole_report_that_needs_nothing_else(case):
    html = render_report(result_of(case))
    assert re.findall(r'<section id="(\w+)"', html) == ["finding", "subjects", "figures", "methods"]
    assert {url[:5] for url in re.findall(r'(?:src|href)="([^"]*)"', html)} == {"data:"}
    words = re.sub(r"<style>.*?</style>|<[^>]*>", " ", html, flags=re.DOTALL)
    assert not re.search(r"\b(nan|inf)\b|\bNone\b(?! was)", words)
    assert "<script" not in html
    if "awkward" in case:
        assert "<h1>&lt;script&gt;alert(1)&lt;/script&gt;</h1>" in html
        assert AWKWARD[2] in words


def test_those_who_were_left_out_are_named_with_the_reason():
    section = re.search(
        r'id="subjects".*?</section>', render_report(result_of("predict")), re.DOTALL
    )
    assert "used 88 subjects, and left out 2 of 90 rows" in section[0]
    assert re.search(r"missing &#39;age&#39;.*>2<.*s00000 and s00001", section[0], re.DOTALL)


def test_the_spec_in_a_report_keeps_a_null_that_turns_a_default_off():
    shown = re.search(r"<pre>(.*?)</pre>", render_report(result_of("pls untested")), re.DOTALL)
    assert json.loads(unescape(shown[1]))["cv"] is None
