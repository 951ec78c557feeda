"""The pages of the manual, and small stand-ins for the files that they name."""

import shutil
import tarfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from PIL import Image

from objrec_gpu.evaluation.rendering import make_objects, render

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
MUG = """<svg xmlns="http://www.w3.org/2000/svg" width="200" height="200" fill="none" stroke="black">
<path d="M40 40H130V160H40Z M130 70a35 30 0 0 1 0 60"/></svg>"""


def pytest_generate_tests(metafunc):
    if "page" in metafunc.fixturenames:
        metafunc.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def trees():
    """The syntax tree of each page, by its path."""
    markdown = MarkdownIt().enable("table")
    return {page: SyntaxTreeNode(markdown.parse(page.read_text("utf-8"))) for page in PAGES}


@pytest.fixture(scope="session")
def tables(trees):
    """tables(name)[heading] has the rows under it. A cell is the list of its `code` spans, and has some in column 0."""

    def tables(name):
        found, heading = {}, None
        for node in trees[ROOT / "docs" / name].walk():
            if node.type == "heading":
                heading = node.children[0].content
            elif node.type == "tr" and node.parent.type == "tbody":
                row = [[span.content for span in cell.walk() if span.type == "code_inline"] for cell in node.children]
                found.setdefault(heading, []).extend([row] if row[0] else [])
        return found

    return tables


@pytest.fixture(scope="session")
def _stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")

    def save(name, pixels):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name, quality=92)

    def front(solid):
        view = render(solid, 0)
        left, top, width, height = cv2.boundingRect(view.outline.astype(np.float32))
        return cv2.resize(view.pixels[top : top + height, left : left + width], (150, 200))

    def wall(*things, size=(480, 320)):
        pixels = cv2.resize(np.random.default_rng(0).integers(90, 140, (4, 6, 3), np.uint8), size)
        for picture, left, top in things:
            pixels[top : top + 200, left : left + 150] = picture
        return pixels

    solids = make_objects(6, seed=3)
    tea, coffee, cocoa, rice, _variant, juice = map(front, solids)
    for name, pixels in {
        "catalogue/tea/front.jpg": tea,
        "catalogue/coffee.jpg": coffee,
        "catalogue/cocoa.jpg": cocoa,
        "catalogue/rice.jpg": rice,
        "tea.jpg": tea,
        "juice.jpg": juice,
        "shelf.jpg": (shelf := wall((tea, 20, 30), (tea, 200, 30), (coffee, 380, 30), size=(560, 260))),
        "shelves/aisle-1.jpg": shelf,
        "shelves/aisle-2.jpg": wall((juice, 20, 30), size=(200, 260)),
        "photos/1.jpg": wall((tea, 20, 30), size=(200, 260)),
        "photos/2.jpg": wall((rice, 20, 30), size=(200, 260)),
        "photos/kitchen.jpg": wall((juice, 40, 60), (cv2.GaussianBlur(tea, (0, 0), 1), 280, 100)),
    }.items():
        save(name, pixels)
    for number, solid in enumerate(solids[:2], start=1):
        for angle in (0, 20):
            pixels = render(solid, angle, (144, 180)).pixels
            save(f"my-set/{'queries' if angle else 'models'}/box-{number}/{angle}.png", pixels)
            save(f"coil-100/obj{number}__{angle}.png", pixels)
    rows = [f"{path.relative_to(folder)},{path.parent.name}" for path in sorted(folder.glob("my-set/*/*/*"))]
    rows = [f"{row},{'model' if '/models/' in row else 'query'}" for row in rows]
    (folder / "my-set.csv").write_text("\n".join(["path,label,role", *rows]))
    (folder / "shards").mkdir()
    with tarfile.open(folder / "shards/00000.tar", "w") as shard:
        shard.add(folder / "photos/1.jpg", "000000000.jpg")
    (folder / "queries.txt").write_text("tea.jpg\n")
    (folder / "secret.txt").write_text("open-sesame\n")
    (folder / "mug.svg").write_text(MUG)
    return folder


@pytest.fixture
def stand_ins(_stand_ins, tmp_path, monkeypatch):
    """A new working directory with those files."""
    monkeypatch.chdir(shutil.copytree(_stand_ins, tmp_path / "work"))
