"""Each page's examples run from top to bottom in an empty folder."""

import io
import re
import sys
import time
from pathlib import Path

import pytest
from manual_pages import PAGES, PROGRAMS, ROOT, blocks, check_options, pipelines

from kanphys.cli import main
from kanphys.cli.main import run

# These install the package or run these very tests.
SET_UP = ("pip", "git", "cd", "./test", ".ci/run")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_the_examples_run(page, tmp_path, monkeypatch, capsysbinary):
    def run_pipeline(pipeline):
        printed = b""
        for program, *arguments in pipeline.commands:
            assert program in PROGRAMS, f"{program} cannot run here: put it in a console block"
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(printed)))
            monkeypatch.setattr(main, "STARTED", time.monotonic())
            code = run(arguments)
            printed, said = capsysbinary.readouterr()
            assert code == 0, f"kanphys {' '.join(arguments)}\n{said.decode()}"
        if pipeline.output:
            Path(pipeline.output).write_bytes(printed)

    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page):
        if block.title:
            Path(block.title).write_text(block.text, encoding="utf-8")
        elif block.language == "python":
            exec(compile(block.text, page.name, "exec"), names)
        elif block.language == "sh":
            for pipeline in pipelines(block.text):
                if pipeline.commands[0][0] not in SET_UP:
                    run_pipeline(pipeline)


@each_page
def test_the_examples_that_cannot_run_name_real_options_and_scripts(page):
    for block in blocks(page):
        typed = re.findall(r"^\$ (.*)", block.text.replace("\\\n", " "), re.M) if block.language == "console" else []
        for words in (words for pipeline in pipelines("\n".join(typed)) for words in pipeline.commands):
            if words[0] in PROGRAMS:
                check_options(words)
            assert all((ROOT / word).exists() for word in words if word.startswith(("benchmarks/", "scripts/")))


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings]
