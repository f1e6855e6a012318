import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAMS = {
    "python": [sys.executable],
    "haarcade": [sys.executable, "-c", "from haarcade.commands.main import main; main()"],
}


@pytest.mark.slow
def test_the_tutorial_as_written(tmp_path):
    """Run its commands up to the variations, and hold it to the recall that it promises."""
    text = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8").partition("## Variations")[0]
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    printed = ""
    for program, arguments in re.findall(r"^(python|haarcade) (.*)$", text, re.MULTILINE):
        if "tutorial/labelled" in arguments:  # The label page's tests run these, with a browser.
            continue
        command = PROGRAMS[program] + shlex.split(arguments)
        printed += subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "in 200 images" in printed
    assert float(re.search(r"Recall at 20 false alarms +(\S+)", printed)[1]) >= 0.95
    assert (tmp_path / "tutorial/found/index.html").exists()
