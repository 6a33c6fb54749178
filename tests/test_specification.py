"""The check against MCP's schemas really runs where it should."""

import os

import jsonschema
import pytest

from tests.support import spec


@pytest.mark.skipif(not (os.environ.get("CI") and spec.SHARED.exists()), reason="only for CI")
def test_ci_has_the_schemas():
    assert spec.SPEC.is_dir(), spec.ABSENT


@spec.needs_spec
def test_an_invalid_result_is_found():
    with pytest.raises(jsonschema.ValidationError, match="content"):
        spec.check({"jsonrpc": "2.0", "id": 1, "result": {}}, "2025-11-25", "tools/call")
