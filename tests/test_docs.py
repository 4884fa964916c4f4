"""The reference pages are current, and links in the manual resolve."""

import re

import pytest

import reference_pages
from checkout import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def test_reference_pages_are_current():
    on_disk = {page.name: page.read_text(encoding="utf-8") for page in reference_pages.OUTPUT_DIRECTORY.iterdir()}
    assert on_disk == reference_pages.build_pages(), reference_pages.__doc__


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_images_exist(page):
    targets = re.findall(r"\]\(([^):#]+)[)#]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
