"""The links between the pages of the manual."""

import re
from urllib.parse import urlsplit


def _anchors(tree):
    headings = (node.children[0].content for node in tree.walk() if node.type == "heading")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _links(page, tree):
    """The file and the anchor of each link or picture that stays in the project."""
    links = (node.attrs.get("href") or node.attrs["src"] for node in tree.walk() if node.type in ("link", "image"))
    parts = (part for part in map(urlsplit, links) if not part.scheme)
    return [((page.parent / part.path).resolve() if part.path else page, part.fragment) for part in parts]


def test_links_lead_to_files_and_headings_that_exist(page, trees):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in _links(page, trees[page])
        if not file.exists() or (anchor and anchor not in _anchors(trees[file]))
    ]
    assert not broken


def test_every_page_is_within_two_links_of_the_readme(trees, root):
    reached = {root / "README.md"}
    for _ in range(2):
        reached |= {file for page in reached & trees.keys() for file, _anchor in _links(page, trees[page])}
    assert not trees.keys() - reached
