"""Uploads are read in a process of their own, within the service's limits."""

import asyncio
import gzip
import lzma
import tracemalloc

import pytest

from anytime_mpe.formats.allowance import TooLargeError
from anytime_mpe.service.limits import MIB, Limits
from anytime_mpe.service.upload_process import parse
from anytime_mpe.service.uploads import Parser, Upload
from tests.formats.samples import JOINT
from tests.formats.test_limits import wide_bif, wide_noisy_max
from tests.formats.test_table_order import IN_DOUBT, PYAGRUM_XDSL
from tests.service.serving import RAIN, RAIN_BIF

LIMITS = Limits(upload_bytes=2 * MIB, stored_bytes=16 * MIB)
EXPANDING = {
    "elements": "<smile>" + "<a/>" * 400_000,
    "attributes": "<smile " + "".join(f'a{at}="" ' for at in range(100_000)),
    "default": wide_bif(22),
    "noisy-max": wide_noisy_max(2, size=1000),
    "no-table": "bnet a {"
    + "".join(f"node n{at} {{ numstates = 999; }};" for at in range(2))
    + "node c { numstates = 9; parents = (n0, n1); }; };",
    "numstates": "bnet a {" + "".join(f"node n{at}{{numstates=99999;}};" for at in range(99)) + "}",
    "statements": "bnet a {" + "a{}" * 400_000,
    "states": "variable a { type discrete { " + "ab," * 400_000 + "}; }",
    "variables": "MARKOV 400000 " + "2 " * 400_000 + "0",
    "blanks": " " * 40 * MIB,
}


@pytest.mark.parametrize("name", EXPANDING)
def test_a_small_upload_is_refused_before_it_expands(tmp_path, name):
    (path := tmp_path / "upload").write_bytes(gzip.compress(EXPANDING[name].encode(), 1))
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError, match="limit"):
            parse(path, None, None, None, None, LIMITS)
        assert tracemalloc.get_traced_memory()[1] < LIMITS.stored_bytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["elements", "default"])
def test_it_is_refused_as_too_large(client, name):
    text = EXPANDING[name] * 8 if name == "elements" else wide_bif(25)

    assert client.put("/models/a", content=gzip.compress(text.encode(), 1)).status_code == 413


def test_the_store_counts_the_models_own_size(start):
    client = start()
    client.put("/models/a", content=lzma.compress(RAIN_BIF, preset=0))

    assert client.metric("uploaded_model_bytes") == RAIN.nbytes


def test_reading_is_left_to_a_process_that_is_replaced_if_it_ends():
    async def twice():
        parser, upload = Parser(), Upload("a", bytearray(RAIN_BIF), None, None, None, None, LIMITS)
        first, _ = await parser.parse(upload)
        parser._child.process.kill()
        parser._child.process.wait()
        second, _ = await parser.parse(upload)
        parser._child.close()
        return first.digest, second.digest

    assert asyncio.run(twice()) == (RAIN.digest, RAIN.digest)


def best_probability(client, name):
    answer = client.post("/solve", json={"model": name, "deadline": 30}).json()
    return 10 ** answer["log10_prob"]


def test_the_table_order_is_known_or_asked_for(client):
    order, text = IN_DOUBT["rewrapped"]
    refusal = client.put("/models/a", content=text)
    assert refusal.status_code == 422
    assert "table_order" in refusal.text

    for url, content in ((f"/models/a?table_order={order}", text), ("/models/a", PYAGRUM_XDSL)):
        assert client.put(url, content=content).is_success
        assert best_probability(client, "a") == pytest.approx(JOINT.max())


def test_a_name_that_ends_in_lg_means_logarithms(client):
    client.put("/models/a.LG", content="MARKOV 1 2 1 1 0 2 -1 0")

    assert best_probability(client, "a.LG") == pytest.approx(1)


def test_an_encoding_can_be_given(client):
    content = RAIN_BIF.replace(b"wet", "trempé".encode("cp1252"))

    assert client.put("/models/b?encoding=klingon", content=content).status_code == 422
    assert client.put("/models/b?encoding=cp1252", content=content).is_success
    assert client.get("/models/b").json()["states"]["Lawn"] == ["dry", "trempé"]
