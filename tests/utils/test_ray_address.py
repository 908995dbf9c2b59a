"""The check of a cluster's address. No Ray is started here."""

import socket

import pytest

from utils.errors import InputError
from utils.ray_startup import check_address


@pytest.mark.parametrize("address", ["local", "ray://127.0.0.1:10001"])
def test_auto_is_refused_if_ray_address_is_no_host_and_port(address, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", address)
    with pytest.raises(InputError, match="RAY_ADDRESS must be HOST:PORT or auto"):
        check_address("auto", 5)


def test_auto_needs_an_answer_at_ray_address_and_a_given_address_comes_first(monkeypatch):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{server.getsockname()[1]}"
        monkeypatch.setenv("RAY_ADDRESS", address)
        with pytest.raises(InputError, match=f"RAY_ADDRESS {address}: no Ray answers"):
            check_address("auto", 5)
        server.listen()
        check_address("auto", 5)
        monkeypatch.setenv("RAY_ADDRESS", "local")
        check_address(address, 5)


@pytest.mark.parametrize("address", ["", "auto"])
def test_auto_is_left_to_ray_if_ray_address_names_no_cluster(address, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", address)
    check_address("auto", 5)
