import json
import textwrap
from pathlib import Path

import pytest

SHOP = Path(__file__).parents[2] / "support/shop.py"


@pytest.fixture
def suite(tmp_path):
    """`suite(text)` writes shop.yaml with the shop as its server. `suite.calls()` is what ran."""
    ran = tmp_path / "calls.jsonl"

    def write(text):
        head = f"server: ['${{python}}', -I, -S, '{SHOP}']\nenv: {{SHOP_CALLS: '{ran}'}}\n"
        (tmp_path / "shop.yaml").write_text(head + textwrap.dedent(text).lstrip("\n"))
        return tmp_path / "shop.yaml"

    write.calls = lambda: [*map(json.loads, ran.read_text().splitlines())] if ran.exists() else []
    write.planted = lambda *changes: ["${python}", "-I", "-S", str(SHOP), *changes]
    return write
