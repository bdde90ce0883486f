"""Every name here resolves to the test's own server, so no connection can go anywhere else."""

import ssl
import subprocess
from ipaddress import ip_address

import pytest

from agents_app.adapters.tools import addresses
from agents_app.adapters.tools.addresses import AddressRules, is_public
from agents_app.adapters.tools.builtins import fetch_url
from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.team.builtin_tools import FETCH_URL
from agents_app.runtime.tools.toolbox import Toolbox
from tests.support.programs import find_program
from tests.support.site import Site
from tests.support.tools import call

LOOPBACK = ip_address("127.0.0.1")


async def to_loopback(host):
    return [LOOPBACK]


RULES = AddressRules(to_loopback, allows=lambda host, address: host == "public.test" or is_public(address))


@pytest.fixture
def public(site):
    return f"http://public.test:{site.port}"


@pytest.mark.parametrize(
    "address",
    [
        *["127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1"],
        *["224.0.0.1", "::", "::1", "fe80::1", "fc00::1", "fec0::1", "ff02::1", "::10.0.0.1"],
        *["::ffff:10.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::"],
    ],
)
def test_an_address_that_is_not_on_the_internet_is_not_public(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220::1", "64:ff9b::93.184.216.34"])
def test_an_address_on_the_internet_is_public(address):
    assert is_public(ip_address(address))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "127.1", "[::ffff:127.0.0.1]"])
async def test_by_default_loopback_is_refused_however_it_is_spelt(site, host):
    result = await call(Toolbox([FETCH_URL]), "fetch_url", url=f"http://{host}:{site.port}/")
    assert "not allowed" in result.error
    assert not site.visits


async def test_one_refused_address_among_a_names_answers_refuses_the_name():
    async def two_answers(host):
        return [ip_address("93.184.216.34"), LOOPBACK]

    with pytest.raises(ToolError, match="not allowed"):
        await AddressRules(two_answers).addresses_of("mixed.test")


async def test_the_connection_goes_to_the_address_that_was_checked(site, public):
    asked = []

    async def resolve(host):
        asked.append(host)
        return [LOOPBACK]

    await fetch_url(public, AddressRules(resolve, RULES.allows))
    assert asked == ["public.test"]
    assert site.visits[0].headers["Host"] == f"public.test:{site.port}"


@pytest.fixture
def secure_site(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=public.test -addext subjectAltName=DNS:public.test"
    command = [find_program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    monkeypatch.setattr(addresses, "tls_context", lambda: ssl.create_default_context(cafile=certificate))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Site(tls) as running:
        yield running


async def test_a_certificate_must_be_for_the_name_though_the_connection_goes_to_an_address(secure_site):
    rules = AddressRules(to_loopback, allows=lambda host, address: True)
    assert (await fetch_url(f"https://public.test:{secure_site.port}", rules))["content"] == "ok"
    with pytest.raises(ToolError, match="certificate"):
        await fetch_url(f"https://other.test:{secure_site.port}", rules)
    assert len(secure_site.visits) == 1


async def test_each_redirect_is_checked(site, public):
    site.redirect("/", "/next")
    site.redirect("/next", f"http://inside.test:{site.port}/private")
    with pytest.raises(ToolError, match=r"inside\.test is a private"):
        await fetch_url(public, RULES)
    assert [visit.target for visit in site.visits] == ["/", "/next"]


async def test_redirects_end(site, public):
    site.redirect("/", "/")
    with pytest.raises(ToolError, match="more than 5 times"):
        await fetch_url(public, RULES)


async def test_only_web_addresses_are_fetched(site, public, tmp_path):
    (tmp_path / "note").write_text("private")
    site.redirect("/", (tmp_path / "note").as_uri())
    for address in [
        public,
        (tmp_path / "note").as_uri(),
        "public.test",
        "",
        "http://public.test:99999",
        "http://a:port",
    ]:
        with pytest.raises(ToolError, match=r"full http|not valid"):
            await fetch_url(address, RULES)


async def test_a_page_becomes_the_text_that_a_reader_sees(site, public):
    html = (
        '<meta charset="windows-1252"><title>Café</title><style>p {}</style><script>run()</script>'
        '<p>Open\n  <b>daily</b> &amp; <a href="/menu">late</a>.</p><pre>  a\n  b</pre>'
    )
    site.answer("/", html.encode("cp1252"), headers={"Content-Type": "text/html"})
    result = await fetch_url(public + "/", RULES)
    assert result == {"url": public + "/", "content": f"Café\nOpen daily & late ({public}/menu).\n  a\n  b"}


async def test_a_missing_page_is_an_error_with_its_status(site, public):
    site.answer("/", "<h1>Gone</h1>", status=404, headers={"Content-Type": "text/html"})
    with pytest.raises(ToolError, match=r"^HTTP 404 Not Found: Gone$"):
        await fetch_url(public, RULES)
