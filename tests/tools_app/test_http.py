"""The helper that sends our HTTP requests, against servers on loopback."""

import contextlib
import gzip
import select
import socket
import ssl
import subprocess
import threading

import httpx2
import pytest

from tests.support.http_api import HttpApi
from tests.support.loopback import LoopbackServer, Replying
from tests.support.waiting import PATIENCE
from tools_app.runtime import addresses, http


@pytest.fixture
def service():
    with HttpApi() as service:
        yield service


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost"
    names = ["-addext", "subjectAltName=DNS:localhost"]
    subprocess.run([*command.split(), *names, "-keyout", path, "-out", path], check=True, capture_output=True)
    return path


@pytest.fixture
def secure(certificate, monkeypatch):
    """A service at an https address, whose certificate we trust."""
    service = HttpApi()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    service.socket = context.wrap_socket(service.socket, server_side=True)
    service.url = f"https://localhost:{service.server_port}"
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    monkeypatch.setattr(http, "tls_context", lambda: ssl.create_default_context(cafile=certificate))
    monkeypatch.setattr(http, "_transports", lambda: http._Transport)
    with service:
        yield service


def fetch(url, method="GET", **options):
    return http.fetch(method, url, **{"seconds": PATIENCE, "max_bytes": 1000, **options})


def failure(url, method="GET", **options):
    with pytest.raises(http.Failed) as caught:
        fetch(url, method, **options)
    return caught.value


@pytest.mark.parametrize("server", ["service", "secure"])
@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\n\r\n"], ids=["head", "body"])
def test_the_time_limit_holds_against_a_reply_that_trickles_in(request, server, start):
    service = request.getfixturevalue(server)

    def trickle(handler):
        handler.wfile.write(start)
        while not service.closing.wait(0.01):
            handler.wfile.write(b"x")

    service.answer = trickle
    assert isinstance(failure(service.url, seconds=0.2), http.TimedOut)


def test_the_time_limit_holds_against_a_silent_resolver(service, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **options: service.closing.wait())
    error = failure(service.url, seconds=0.05)
    assert (type(error), error.has_left) == (http.TimedOut, False)


def test_a_compressed_reply_is_unpacked_only_up_to_the_limit(service):
    service.answer = lambda handler: handler.reply(200, gzip.compress(b"0" * 2**20) * 50, {"Content-Encoding": "gzip"})
    with http.send(httpx2.Request("GET", service.url), http.Exchange(seconds=PATIENCE)) as response:
        assert 1000 < len(http.read(response.iter_bytes(), 1000)) <= 2**20


@pytest.mark.parametrize("size", [1, 2**25], ids=["waiting", "sending"])
def test_cancelling_ends_a_request_to_a_server_that_reads_nothing(size):
    cancelled = threading.Event()

    class Deaf(Replying):
        def do_POST(self):  # noqa: N802
            cancelled.set()
            self.server.closing.wait()

    with LoopbackServer(Deaf) as server:
        error = failure(server.url, "POST", content=b"x" * size, is_cancelled=cancelled.is_set)
    assert (str(error), error.has_left) == ("the request was cancelled", True)


def test_a_cancelled_request_is_not_sent(service):
    assert (failure(service.url, is_cancelled=lambda: True).has_left, service.received) == (False, [])


def test_a_connection_is_used_again_under_the_next_requests_limits(service):
    ports = []

    def answer(handler):
        ports.append(handler.client_address[1])
        handler.reply(200, b"1")

    service.answer = answer
    for _ in range(2):
        cancelled = threading.Event()
        exchange = http.Exchange(seconds=PATIENCE, is_cancelled=cancelled.is_set)
        with http.send(httpx2.Request("GET", service.url), exchange, keep_alive=True) as response:
            assert response.read() == b"1"
        cancelled.set()
    assert ports[0] == ports[1]


def test_a_name_that_leads_to_a_refused_address_is_sent_nothing(service, monkeypatch):
    monkeypatch.setattr(addresses, "is_link_local", lambda host: host == "127.0.0.1")
    with pytest.raises(addresses.Refused):
        fetch(f"http://localhost:{service.server_port}")
    assert service.received == []


def test_each_reason_for_having_sent_nothing_is_named(service, secure, monkeypatch):
    def reason(url):
        error = failure(url)
        assert not error.has_left
        return str(error)

    def unknown(*args, **options):
        raise socket.gaierror

    with HttpApi() as gone:
        pass
    assert reason(gone.url) == "nothing takes connections at its address"
    assert reason(secure.url.replace("localhost", "127.0.0.1")) == "its certificate isn't trusted"
    assert reason("no address") == "its address is not valid"
    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    assert reason(service.url) == "its name is unknown"


def test_only_https_goes_through_the_environments_proxy(service, secure, monkeypatch):
    tunnels = []

    class Tunnel(Replying):
        def do_CONNECT(self):  # noqa: N802
            tunnels.append((self.path, self.headers["Proxy-Authorization"]))
            self.close_connection = True
            with socket.create_connection(secure.server_address) as far, contextlib.suppress(OSError):
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {far: self.connection, self.connection: far}
                while True:
                    ready = select.select(list(other), [], [])[0][0]
                    data = ready.recv(2**16)
                    if not data:
                        return
                    other[ready].sendall(data)

    with LoopbackServer(Tunnel) as proxy:
        for name in "http_proxy", "https_proxy":
            monkeypatch.setenv(name, proxy.url.replace("//", "//a:b@"))
        assert (fetch(secure.url).status, tunnels) == (200, [])
        monkeypatch.setenv("no_proxy", "elsewhere.example")
        assert [fetch(secure.url).status, fetch(service.url).status] == [200, 200]
    assert tunnels == [(f"localhost:{secure.server_port}", "Basic YTpi")]


@pytest.mark.parametrize(
    ("content_type", "text", "encoding"),
    [
        ("text/plain; charset=undefined", "Grüße", "utf-8"),
        ("text/csv", "Grüße", "utf-16"),
        ("application/xml", '<?xml version="1.0" encoding="ISO-8859-1"?><a>Grüße</a>', "latin-1"),
        ("application/json", '["<meta charset=koi8-r>", "Grüße"]', "utf-8"),
    ],
)
def test_a_reply_is_read_in_its_own_encoding(service, content_type, text, encoding):
    service.answer = lambda handler: handler.reply(200, text.encode(encoding), {"Content-Type": content_type})
    assert fetch(service.url).text == text
