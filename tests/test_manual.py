"""The manual's links lead somewhere, and it mentions everything that users can call."""

import argparse
import pkgutil
import re
from importlib import import_module

import pytest

from tests.support.data import REPOSITORY
from uqviewer import api
from uqviewer_app import commands

DOCS = REPOSITORY / "docs"
PAGES = sorted([*REPOSITORY.glob("*.md"), *DOCS.glob("*.md"), *REPOSITORY.glob("models/**/*.md")])


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return re.sub(r"```.*?```", "", text_of(page), flags=re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def mentions(text, name):
    return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(REPOSITORY).as_posix())
def test_every_relative_link_resolves(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_every_command_and_option_is_in_the_manual():
    declared = argparse.ArgumentParser().add_subparsers()
    for module in pkgutil.iter_modules(commands.__path__):
        if module.name != "options":
            import_module(f"{commands.__name__}.{module.name}").declare(declared.add_parser)
    listed = re.findall(r"`uqviewer ([a-z]+)", text_of(DOCS / "command-line.md"))
    assert set(listed) == set(declared.choices)

    manual = "\n".join(map(text_of, DOCS.glob("*.md")))
    usage = "\n".join(command.format_usage() for command in declared.choices.values())
    assert [
        option for option in re.findall(r"--[\w-]+", usage) if not mentions(manual, option)
    ] == []


def test_the_python_page_names_all_of_the_interface_and_nothing_else():
    page = text_of(DOCS / "python.md")
    assert [name for name in api.__all__ if not mentions(page, name)] == []
    assert set(re.findall(r"\bapi\.(\w+)", page)) <= set(api.__all__)
