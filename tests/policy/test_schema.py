from pathlib import Path

import jsonschema
import pytest
from policy_reference import generated, schema
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]


def test_the_generated_files_have_not_drifted():
    for path, content in generated().items():
        same = (ROOT / path).read_text("utf-8") == content
        assert same, f"{path} is out of date: run `make reference`"


def test_every_key_is_explained():
    whole = schema()
    for name, model in ({"Policy": whole} | whole["$defs"]).items():
        for key, field in model["properties"].items():
            assert field.get("description"), f"{name}.{key} has no docstring"


def test_the_schema_takes_the_shipped_policies_and_refuses_mistakes():
    validator = jsonschema.Draft202012Validator(schema())
    validator.check_schema(validator.schema)
    paths = list((ROOT / "policies").glob("*.yaml"))
    assert paths
    for path in paths:
        validator.validate(YAML(typ="safe").load(path))
    for mistake in ({"sandbx": {}}, {"sandbox": {"timeout": "soon"}}, {"mode": "off"}):
        with pytest.raises(jsonschema.ValidationError):
            validator.validate(mistake)
