import itertools
import threading
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from flask import Flask, Response, url_for

from haarcade.errors import HaarcadeError
from haarcade.web import serving

TOKEN = "a-token-that-every-test-process-shares"


def make_app():
    app = Flask(__name__)
    app.add_url_rule("/", "page", lambda: url_for("page"), methods=["GET", "POST"])
    app.add_url_rule("/flood", "flood", lambda: Response(itertools.repeat(bytes(1 << 20))))
    return app


def connect(url):
    return closing(HTTPConnection(urlsplit(url).netloc, timeout=20))


def ask(url, path, method="GET", **headers):
    with connect(url) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


@pytest.fixture(scope="module")
def url():
    with serving(make_app(), 0, TOKEN) as url:
        yield url


def test_the_address_is_loopback_and_links_carry_the_token(url):
    assert (urlsplit(url).hostname, urlsplit(url).query) == ("127.0.0.1", f"token={TOKEN}")
    status, link, headers = ask(url, f"/?token={TOKEN}")
    assert (status, link) == (200, f"/?token={TOKEN}")
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert ask(url, "/", Authorization=f"Bearer {TOKEN}")[0] == 200


@pytest.mark.parametrize("path", ["/", "/?token=", "/?token=%C3%A9", f"/?token={TOKEN[:-1]}"])
def test_the_token_is_needed(url, path):
    status, text, _ = ask(url, path)
    assert status == 403
    assert TOKEN not in text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "LOCALHOST:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "[::1]:9"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example:9"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:10"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(url, headers, status):
    assert ask(url, f"/?token={TOKEN}", "POST", **headers)[0] == status


def test_a_port_in_use_is_named(url):
    port = urlsplit(url).port
    with (
        pytest.raises(HaarcadeError, match=rf"^cannot listen on 127.0.0.1:{port}: [\w /(]+$"),
        serving(make_app(), port, None),
    ):
        pass


def test_it_streams_and_stops_beside_a_client_that_never_reads(capfd):
    before = set(threading.enumerate())
    with serving(make_app(), 0, None) as url:
        assert ask(url, "/", Host="other.example")[0] == 403
        stalled = HTTPConnection(urlsplit(url).netloc, timeout=20)
        stalled.request("GET", "/flood")
        response = stalled.getresponse()
        assert response.read(10) == bytes(10)
        assert ask(url, "/")[0] == 200
    for thread in set(threading.enumerate()) - before:
        thread.join(5)
        assert not thread.is_alive()
    stalled.close()
    assert capfd.readouterr().err == ""
