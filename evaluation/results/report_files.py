"""Telling a report from any other file. It is apart, since the report imports slow libraries."""

from pathlib import Path

from utils.storage.files import Output

_START, _DATA = b"<!doctype html>", b'<script id="data" type="application/json">'


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        page = file.read() if file.read(len(_START)) == _START else b""
    return _DATA in page and b"Hoistway" in page


REPORT = Output("report", _is_report)
