"""Every Python and shell example in the README and docs/ runs, page by page, and links resolve."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from crossmode.example import write_example

ROOT = Path(__file__).resolve().parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
}
EXAMPLE = re.compile(r"^```(python|bash)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
RUNNERS = {"python": [sys.executable, "-c"], "bash": ["bash", "-euo", "pipefail", "-c"]}
EXAMPLES = {name: EXAMPLE.findall(path.read_text()) for name, path in sorted(PAGES.items())}


@pytest.mark.parametrize("page", [name for name, examples in EXAMPLES.items() if examples])
def test_a_pages_examples_run_in_order(page, server, tmp_path):
    files = write_example(tmp_path / "crossmode-demo")
    paths = {"x": str(files["connectivity"]), "y": str(files["participants"])}
    scores = {"scores": "reasoning,anxiety"}
    inputs = {side: {"location": {"path": path}} for side, path in paths.items()}
    # What brainlife and Flywheel each put in an app's folder.
    (tmp_path / "config.json").write_text(
        json.dumps(paths | scores | {"inputs": inputs, "config": scores})
    )
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "CROSSMODE_URL": server.url,
        "CROSSMODE_HOME": str(tmp_path / "home"),
        "SLURM_JOB_ID": "1",
    }
    for language in dict(EXAMPLES[page]):
        script = "\n".join(code for kind, code in EXAMPLES[page] if kind == language)
        script = re.sub(r"(http://)?(127\.0\.0\.1|localhost):8000", server.url, script)
        done = subprocess.run(
            [*RUNNERS[language], script],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", PAGES[page].read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
