"""The page, in headless Chromium."""

import os
import shutil
import threading
from itertools import pairwise

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from objrec_gpu import Index
from objrec_gpu.engine import describing
from objrec_gpu.images.sketch_svg import read_svg

CHROMIUM = shutil.which(os.environ.get("OBJREC_CHROMIUM", "chromium"))
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH, and OBJREC_CHROMIUM names no other")
expect.set_options(timeout=120_000)  # a method's first run compiles

HAND_OVER = """([kind, bytes, name]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], name));
    const options = { bubbles: true, dataTransfer: data, clipboardData: data };
    document.body.dispatchEvent(kind === "drop" ? new DragEvent(kind, options) : new ClipboardEvent(kind, options));
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser, serve):
    """visit(client) opens the page. It must raise nothing, break no policy, and ask no other host."""
    faults, contexts = [], []

    def visit(client, width=1400):
        contexts.append(browser.new_context(viewport={"width": width, "height": 900}))
        page, own = contexts[-1].new_page(), (str(client.base_url), "data:", "blob:")
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(own[0])
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(visit, client):
    page = visit(client)
    expect(page.locator("#drop")).to_be_visible()
    return page


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def choose(page, content, name="q.png"):
    with page.expect_file_chooser() as chooser:
        page.locator("#drop:visible, #replace:visible").click()
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def says(page, title):
    expect(page.locator("#results[aria-busy=false] #verdict h2")).to_have_text(title)


def is_best(page, label):
    expect(page.locator("#results[aria-busy=false] #hits b").first).to_have_text(label)


def drag(page, element, *points):
    """Through points in the element's own units."""
    to_screen = "(svg, [x, y]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()).toJSON()"
    places = [page.locator(element).evaluate(to_screen, [*map(float, point)]) for point in points]
    page.mouse.move(places[0]["x"], places[0]["y"])
    page.mouse.down()
    for place in places[1:]:
        page.mouse.move(place["x"], place["y"])
    page.mouse.up()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_a_picture_is_chosen_dropped_pasted_or_clicked(page, picture):
    choose(page, picture(0))
    says(page, "tea")
    expect(page.locator("#hits li")).to_have_count(6)
    expect(page.locator("#hits li").first).to_contain_text("99%")
    expect(page.locator("#canvas polygon.match")).to_have_count(1)
    expect(page.locator("#why figcaption")).to_have_text(["aligned", "keypoints", "colour pairs", "colours"])
    assert page.locator("#why .link").count() > 5
    page.locator("#hits button").nth(1).click()
    expect(page.locator("#why h2")).to_contain_text("is no match")
    for kind, seed, label in [("drop", 1, "rice"), ("paste", 2, "soap")]:
        page.evaluate(HAND_OVER, [kind, list(picture(seed)), f"{kind}.png"])
        says(page, label)
    page.get_by_role("link", name="Collection").click()
    page.locator("#images button", has_text="jam").click()
    says(page, "jam")
    expect(page.get_by_role("tab")).to_have_text(["q.png", "drop.png", "paste.png", "jam.png"])
    expect(page.get_by_role("tab", name="jam.png")).to_be_focused()
    button(page, "Remove").click()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    says(page, "Find an object")


def test_a_box_is_dragged_or_moved_by_keyboard(page, shelf):
    choose(page, shelf)
    expect(page.locator("#canvas polygon.match")).to_have_count(2)
    drag(page, "#canvas", (620, 260), (340, 20))
    says(page, "rice")
    press(page, *["ArrowLeft"] * 25, "Enter")
    says(page, "tea")
    button(page, "Clear the box").click()
    expect(page.locator("#canvas polygon.match")).to_have_count(2)


def test_a_sketch_gets_its_features_and_then_finds_its_shape(page, monkeypatch):
    go, read = threading.Event(), describing.read
    monkeypatch.setattr(describing, "read", lambda path: go.wait(100) and read(path))
    button(page, "New sketch").click()
    corners = [(100, 100), (400, 100), (400, 400), (100, 400), (104, 97)]  # the last snaps to the first
    for start, end in pairwise(corners):
        drag(page, "#pad", start, end)
    button(page, "Add shape features").click()
    expect(page.locator("#features progress")).to_be_visible()
    go.set()
    is_best(page, "crate")
    expect(page.locator("#why figcaption")).to_contain_text(["edges", "outline", "parts", "primitives", "graph"])
    photo = page.locator("#hits img").first.get_attribute("src")
    button(page, "parts").click()
    parts = page.get_by_alt_text("parts of the stored image").get_attribute("src")
    assert page.locator("#hits img").first.get_attribute("src") == parts != photo

    button(page, "Clear").click()
    expect(page.locator("#pad")).to_be_focused()
    button(page, "Freehand").click()
    drag(page, "#pad", *[(256 + 150 * np.cos(turn), 256 + 150 * np.sin(turn)) for turn in np.linspace(0, 6.28, 30)])
    is_best(page, "ball")
    button(page, "Undo").click()
    says(page, "Draw an object")
    press(page, "Control+z")
    is_best(page, "crate")


def test_the_saved_svg_has_the_arcs_and_lines_that_were_drawn(page):
    button(page, "New sketch").click()
    page.locator("#pad").focus()
    press(page, "Enter", *["ArrowRight"] * 4, "Enter")
    button(page, "Arc").click()
    throughs = [(200, 130), (200, 60), (230, 240), (120, 190)]  # small and large, on either side
    for through in throughs:
        drag(page, "#pad", (150, 150), (250, 150))
        drag(page, "#pad", through)
    drag(page, "#pad", (300, 400), (400, 400))
    drag(page, "#pad", (350, 450))
    press(page, "Control+z", "Control+z", "Control+Shift+z")
    with page.expect_download() as download:
        button(page, "Save as SVG").click()
    line, *arcs = read_svg(download.value.path().read_bytes()).strokes
    assert line.tolist() == [[256, 256], [320, 256]]
    for arc, through in zip(arcs, throughs, strict=True):
        assert np.hypot(*(arc - through).T).min() < 5  # the samples lie a few units apart


def test_tabs_keep_their_method_criteria_and_results_across_a_reload(page, index, shelf, picture):
    Index.open(index.path, "plastique", device="cpu").add()
    choose(page, shelf, "shelf.png")
    page.get_by_label("Method").select_option("keypoints")
    expect(page.locator("#canvas polygon.match")).to_have_count(2)
    drag(page, "#canvas", (620, 260), (340, 20))
    says(page, "rice")
    button(page, "New sketch").click()
    for start, end in [((100, 100), (400, 100)), ((400, 100), (250, 400)), ((250, 400), (100, 100))]:
        drag(page, "#pad", start, end)
    page.get_by_label("Sizes of three").check()
    expect(page.locator("#results[aria-busy=false] #hits li")).to_have_count(6)
    hits, asked = page.locator("#hits").inner_text(), []

    page.on("request", lambda request: request.url.endswith("/query") and asked.append(request))
    page.reload()
    expect(page.get_by_role("tab")).to_have_text(["shelf.png", "Sketch"])
    expect(page.get_by_label("Method")).to_have_value("plastique")
    expect(page.get_by_label("Sizes of three")).to_be_checked()
    assert page.locator("#pad .ink path").count() == 3 and page.locator("#hits").inner_text() == hits
    page.get_by_role("tab", name="Sketch").press("ArrowLeft")
    says(page, "rice")
    expect(page.get_by_label("Method")).to_have_value("keypoints")
    assert not asked
    button(page, "Clear the box").click()  # the file has been kept too
    expect(page.locator("#canvas polygon.match")).to_have_count(2)
    page.get_by_role("tab", name="shelf.png").press("Delete")
    page.reload()
    expect(page.get_by_role("tab")).to_have_text(["Sketch"])


def test_two_windows_share_their_tabs_and_neither_overwrites_the_other(page):
    button(page, "New sketch").click()
    other = page.context.new_page()
    other.goto(page.url)
    expect(other.locator("#pad")).to_be_visible()
    for y in (100, 200):
        drag(page, "#pad", (100, y), (400, y))
    expect(other.locator("#pad .ink path")).to_have_count(2)
    button(other, "Arc").click()
    button(other, "Close New query").click()
    expect(page.get_by_role("tab")).to_have_text(["Sketch"])
    page.reload()
    expect(page.locator("#pad .ink path")).to_have_count(2)


def test_a_full_list_of_matches_offers_the_rest(page, index, paint, picture):
    index.add([paint(0, (240, 320 + 8 * number)) for number in range(1, 8)], label="tea")
    choose(page, picture(0))
    page.locator("[name=top]").select_option("6")
    expect(page.locator("#verdict")).to_contain_text("At least 6 matching images")
    button(page, "Show all matches").click()
    expect(page.locator("#verdict")).to_contain_text("8 matching images")


def test_no_match_offers_to_add_the_picture_and_its_label_stays_text(page, index, picture):
    label = '<img src=x onerror="throw 1"> & co'
    choose(page, picture(7), "<b>new.png")
    says(page, "No match")
    button(page, "Add this picture").click()
    page.get_by_role("dialog").get_by_label("Label").fill(label)
    press(page, "Enter")
    says(page, label)
    expect(page.get_by_role("tab")).to_have_text(["<b>new.png"])
    assert index.query(picture(7)).labels == [label]
    button(page, "Remove").click()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    says(page, "No match")


def test_the_collection_is_paged_filtered_added_to_and_removed_from(page, index, paint, picture):
    page.get_by_role("link", name="Collection").click()
    expect(page.locator("#images li")).to_have_count(6)
    index.add([paint(seed, (24, 32)) for seed in range(100, 160)], label="filler")  # shows without a reload
    button(page, "Next page").click()
    expect(page.locator("#images b")).to_have_text(["filler"] * 6)
    expect(page.locator("#images img").last).to_have_js_property("naturalWidth", 32)

    button(page, "Add pictures").click()
    files = {"oil.png": picture(7), "salt.png": picture(8), "bad.png": b"?"}
    chosen = [{"name": name, "mimeType": "image/png", "buffer": content} for name, content in files.items()]
    page.get_by_role("dialog").get_by_label("Pictures").set_input_files(chosen)
    button(page, "Add").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("bad.png: not an image")
    expect(button(page, "Close")).to_be_focused()
    press(page, "Enter")
    expect(page.locator("#images b").first).to_have_text("salt")

    page.get_by_label("Select oil").check()
    page.get_by_label("Select salt").check()
    for choice, left in [("Cancel", "68 images"), ("Remove", "66 images")]:
        button(page, "Remove 2 images").click()
        page.get_by_role("dialog").get_by_role("button", name=choice).click()
        expect(page.locator("#about")).to_contain_text(left)
    expect(page.locator("#images button").first).to_be_focused()
    page.get_by_role("searchbox").fill("oil")
    expect(page.locator("#collection-note")).to_contain_text("Nothing found")
    assert len(index) == 66


def test_errors_and_an_empty_index_are_put_into_words(visit, serve, index, photos, picture):
    page = visit(serve(upload_mb=1))
    choose(page, b"hello", "notes.txt")
    expect(page.locator("#verdict")).to_contain_text("notes.txt: not an image")
    choose(page, bytes(2 << 20))
    expect(page.locator("#verdict")).to_contain_text("limit of 1 MiB")
    page.context.set_offline(True)
    choose(page, picture(0))
    says(page, "The search failed")
    expect(page.locator("#offline")).to_be_visible()
    page.context.set_offline(False)
    says(page, "tea")
    index.remove(photos)
    expect(page.locator("#verdict")).to_contain_text("The collection has changed")
    button(page, "New picture query").click()
    says(page, "The index is empty")


def test_a_phone_signs_in_with_the_token_and_needs_no_sideways_scrolling(visit, serve, picture):
    page = visit(serve(token="s3cret"), width=340)
    page.get_by_role("textbox", name="Token").fill("wrong")
    press(page, "Enter")
    expect(page.get_by_text("not this server")).to_be_visible()
    page.get_by_role("textbox", name="Token").fill("s3cret")
    press(page, "Enter")
    expect(page.locator("#suggestions img").first).to_have_js_property("naturalWidth", 160)
    choose(page, picture(0), "a very long name " * 10)
    says(page, "tea")
    for control in ["#hits button >> nth=0", "#new-sketch", "text=Collection"]:
        page.click(control)
        assert page.evaluate("document.documentElement.scrollWidth") == 340
    assert not page.context.cookies()
