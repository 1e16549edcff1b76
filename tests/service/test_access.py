import logging

import pytest
from fastapi import HTTPException
from starlette.datastructures import Headers

from anytime_mpe import InputError
from anytime_mpe.service.access import Access
from tests.service.serving import TOKEN, WET


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:80", "127.0.0.1:1", "[::1]:8000"])
def test_loopback_names_are_answered(client, host):
    assert client.get("/models", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "host",
    ["a.example", "localhost.example", "127.0.0.1.example", "localhost:80@a.example", "192.0.2.1"],
)
def test_other_host_headers_are_refused(client, host):
    assert client.get("/health", headers={"Host": host}).status_code == 400


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://a.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_pages_of_other_sites_are_refused(client, headers):
    assert client.post("/solve", json=WET, headers=headers).status_code == 403


def test_a_browser_on_the_same_origin_is_answered(client):
    headers = {"Origin": client.url, "Sec-Fetch-Site": "same-origin"}
    assert client.post("/solve", json=WET, headers=headers).status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "mpe.example"])
def test_any_other_address_needs_a_token(host):
    with pytest.raises(InputError, match="needs a token"):
        Access(host, no_token=True)


def test_a_name_for_a_proxy_needs_a_token():
    with pytest.raises(InputError, match="needs a token"):
        Access(names=["mpe.example"], no_token=True)


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0"])
def test_by_default_each_service_makes_a_token_of_its_own(host):
    access, other = Access(host), Access(host)
    access.check_token(Headers({"authorization": f"Bearer {access.made_token}"}))
    for headers in ({}, {"authorization": f"Bearer {other.made_token}"}):
        with pytest.raises(HTTPException) as refusal:
            access.check_token(Headers(headers))
        assert access.made_token not in refusal.value.detail


@pytest.mark.parametrize("token", ["", "hunter2", "sixteen letters with spaces"])
def test_a_weak_token_is_refused(token):
    with pytest.raises(InputError, match="16 or more"):
        Access(token=token)


def test_a_public_service_answers_to_addresses_and_listed_names_only():
    access = Access("0.0.0.0", TOKEN, ["MPE.example:443"])
    for host in ("192.0.2.1:8000", "[2001:db8::1]", "mpe.example"):
        access.check_source(Headers({"host": host}))
    with pytest.raises(HTTPException):
        access.check_source(Headers({"host": "other.example"}))


def test_the_token_guards_all_but_health_and_is_never_logged(start, caplog):
    caplog.set_level(logging.DEBUG, "uvicorn")
    caplog.set_level(logging.DEBUG, "anytime_mpe")
    client = start(token=TOKEN)
    for path in ("/models", "/metrics", "/openapi.json", "/nowhere", f"/models?token={TOKEN}"):
        assert client.get(path).status_code == 401
    for wrong in (f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer", b"Bearer \xe9"):
        assert client.get("/models", headers={"Authorization": wrong}).status_code == 401
    assert client.get("/health").json() == {"status": "ok"}
    assert client.get("/models", headers={"Authorization": f"bearer {TOKEN}"}).status_code == 200
    assert TOKEN not in caplog.text
