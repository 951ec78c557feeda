"""What the server refuses. Every request here goes to the test's own server."""

import io
import socket
import struct
import zlib

import pytest
from PIL import Image


def test_only_names_of_loopback_are_hosts(client):
    for host in ["localhost:9000", "LOCALHOST", "127.0.0.1", "[::1]:8000"]:
        assert client.get("/api/images", headers={"host": host}).status_code == 200
    for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example", "192.0.2.1", "a@localhost", ""]:
        for path in ["/", "/api/images", "/api/health"]:
            assert client.get(path, headers={"host": host}).json()["kind"] == "forbidden"


def test_other_sites_can_neither_read_nor_change(client, ids, index, picture):
    own, tea = str(client.base_url).rstrip("/"), ids()["tea"]
    for headers in [
        {"origin": "https://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ]:
        for response in [
            client.get(f"/api/images/{tea}/thumbnail", headers=headers),
            client.options("/api/images", headers=headers),
            client.delete(f"/api/images/{tea}", headers=headers),
            client.post("/api/images", files={"image": picture(7)}, headers=headers),
        ]:
            assert response.status_code == 403 and "access-control-allow-origin" not in response.headers
    assert len(index) == 6 and client.get("/api/images", headers={"origin": own}).status_code == 200
    page = client.get("/", headers={"sec-fetch-site": "cross-site"})  # a link from elsewhere
    assert page.status_code == 200 and "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_a_token_guards_all_of_the_api_but_its_health(serve):
    client = serve(token="s3cret", names=["shop.example"])
    paths = client.get("/openapi.json").json()["paths"]
    calls = [(method, path.format(id="0" * 16)) for path, methods in paths.items() for method in methods]
    for header in ["", "Bearer", "Bearer s3cre", "Basic s3cret", "Bearer é".encode()]:
        answers = {call: client.request(*call, headers={"authorization": header}).status_code for call in calls}
        assert answers == {call: 200 if call[1] == "/api/health" else 401 for call in calls} and len(calls) > 10
    for host, status in [("shop.example", 200), ("192.0.2.1:8000", 200), ("other.example", 403)]:
        assert client.get("/api/index", headers={"authorization": "bearer s3cret", "host": host}).status_code == status
    for path in ["//api/index", "/page/%2e%2e/api/index", "/page/%2e%2e/settings.py"]:
        assert client.get(f"{str(client.base_url).rstrip('/')}{path}").status_code == 404


def test_a_large_upload_is_refused_before_it_is_sent(serve):
    client = serve(upload_mb=1)
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=30) as connection:
        connection.sendall(b"POST /api/query HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    start = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    chunks, headers = iter([start, *[bytes(1 << 18)] * 6]), {"content-type": "multipart/form-data; boundary=b"}
    response = client.post("/api/query", content=chunks, headers=headers)
    assert response.status_code == 413 and "1 MiB" in response.json()["error"]


@pytest.mark.parametrize("path", ["/api/query", "/api/preview", "/api/images"])
def test_too_many_pixels_are_refused_by_the_header(client, picture, path):
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + picture(0)[24:29]
    content = picture(0)[:12] + header + struct.pack(">I", zlib.crc32(header)) + picture(0)[33:]
    response = client.post(path, files={"image": content})
    assert response.status_code == 422 and "170,000,000 pixels" in response.json()["error"]


def test_an_svg_comes_back_as_pixels_and_what_it_refers_to_is_not_fetched(client, ids):
    with socket.create_server(("127.0.0.1", 0)) as bait:
        url = f"http://127.0.0.1:{bait.getsockname()[1]}/a"
        content = f"""<?xml-stylesheet href="{url}"?><!DOCTYPE svg SYSTEM "{url}">
            <svg xmlns="http://www.w3.org/2000/svg"><style>@import url({url});</style><script>alert(1)</script>
            <image href="{url}" width="9" height="9"/><use href="{url}#b"/><circle r="80"/></svg>""".encode()
        assert client.post("/api/preview", files={"image": content}).json()["url"].startswith("data:image/jpeg;")
        client.post("/api/images", files={"image": ("ring.svg", content)})
        for size in ("thumbnail", "picture"):
            response = client.get(f"/api/images/{ids()['ring']}/{size}")
            assert response.headers["content-type"] == "image/jpeg"
            assert Image.open(io.BytesIO(response.content)).format == "JPEG"
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()


def test_unknown_routes_and_broken_forms_get_json(client):
    assert "/openapi.json" in client.get("/api/nothing").json()["error"]
    assert client.get("/api/query").status_code == 405 and client.get("/docs").status_code == 404
    response = client.post("/api/query", content=b"?", headers={"content-type": "multipart/form-data"})
    assert response.status_code == 400 and "boundary" in response.json()["error"]
