"""Reports, as the programs that users read them with see them."""

import csv
import json
import re
import subprocess
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from support.command_line import BINARY
from support.tensor_files import save

SCHEMA = json.loads((Path(__file__).parents[2] / "resources/schemas/quantloupe.schema.json").read_text())
HOSTILE = [
    '=HYPERLINK("http://a.example")',
    " +1",
    "-2",
    "@a",
    "\t=3",
    'a,"b";=c\nd',
    "<script>alert(1)</script><img src=x>",
    "[a](b) ![c](d) **e** `f` \\| www.g.example\n\n# h\n| i |",
    "模型.é",
]
UNPRINTABLE = {"a\x1b[2Jb\0c\rd\x9be\u202ef": r"a\x1b[2Jb\x00c\x0dd\xc2\x9be\xe2\x80\xaef"}


def run(folder, *arguments):
    done = subprocess.run([BINARY, *map(str, arguments), "--json"], cwd=folder, capture_output=True, timeout=600)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def reports(folder, *arguments):
    run(folder, *arguments, "--report", "r.json", "--report", "r.csv", "--report", "r.md")
    table = pd.read_csv(folder / "r.csv", float_precision="round_trip")
    return json.loads((folder / "r.json").read_text()), table, (folder / "r.md").read_text()


def closed(schema):
    """The schema lets later versions add keys, but must name all of this one's."""
    if not isinstance(schema, dict):
        return schema
    closing = {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    return {key: closed(value) for key, value in schema.items()} | closing


VALIDATOR = jsonschema.Draft202012Validator(SCHEMA | {"$defs": closed(SCHEMA["$defs"])})
REPORTING = [
    "analyze demo --min-sqnr 20",
    "check demo",
    "check demo-faulty",
    "compare demo demo-faulty",
    "plan demo --bits 4.5",
]


@pytest.mark.parametrize(
    "line",
    [
        "inspect demo-faulty",
        "quantize demo --scheme fp8 -o out",
        "quantize demo --scheme fp8 -o out --dry-run",
        "dequantize demo-faulty -o out --dry-run",
        "formats",
        "hardware --measure",
        "selftest --simd scalar",
        *REPORTING,
    ],
)
def test_documents_follow_the_schema(tmp_path, line):
    VALIDATOR.validate(run(tmp_path, *line.split()))


def test_the_schema_refuses_wrong_documents(tmp_path):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    document = run(tmp_path, "check", "demo-faulty")
    for change in ({"schema": "quantloupe.plan/1"}, {"schema": "a"}, {"findings": [{"code": "a"}]}):
        assert not jsonschema.Draft202012Validator(SCHEMA).is_valid(document | change)


@pytest.mark.parametrize("line", REPORTING)
def test_every_format_says_where_it_came_from(tmp_path, line):
    document, table, markdown = reports(tmp_path, *line.split())
    VALIDATOR.validate(document)
    assert document["command"].startswith(f"quantloupe {line} ")
    assert "not its accuracy" in document["caveat"]
    for key in ("version", "command", "device", "caveat"):
        assert set(table[key]) == {document[key]}
        assert document[key] in markdown


def test_the_table_holds_the_numbers_of_the_document(tmp_path):
    importance = {"model.layers.0.mlp.up_proj.weight.in_sq": None}
    inputs = next(t for t in run(tmp_path, "inspect", "demo")["tensors"] if t["name"] + ".in_sq" in importance)
    save(tmp_path / "i", dict.fromkeys(importance, np.ones(inputs["shape"][1], np.float32)))
    document, table, _ = reports(tmp_path, "analyze", "demo", "--importance", "i")
    VALIDATOR.validate(document)
    rows = pd.DataFrame(t | t["values"] | result for t in document["tensors"] for result in t["results"])
    shared = sorted(set(rows) & set(table) - {"shape"})
    assert {"name", "scheme", "sqnr_db", "min", "weighted_error"} <= set(shared)
    pd.testing.assert_frame_equal(table[shared], rows[shared], check_dtype=False, check_exact=True)


def outliers(names):
    """Weights with an outlier and a NaN, so that each is named in findings."""
    weight = np.random.default_rng(0).normal(size=(8, 128)).astype(np.float32)
    weight[0, :2] = 1e4, np.nan
    return dict.fromkeys(names, weight)


@pytest.mark.parametrize("command", ["analyze", "check"])
def test_names_stay_text_in_a_table(tmp_path, command):
    save(tmp_path / "=m", outliers([*HOSTILE, *UNPRINTABLE]))
    document, table, _ = reports(tmp_path, command, "=m")
    assert {finding["tensor"] for finding in document["findings"]} >= {*HOSTILE, *UNPRINTABLE}
    names = table["name" if command == "analyze" else "tensor"].dropna()
    assert {name.removeprefix("'") for name in names} == {*HOSTILE, *UNPRINTABLE.values()}
    with (tmp_path / "r.csv").open(newline="") as file:
        cells = [cell for row in csv.reader(file, strict=True) for cell in row]
    assert all(re.fullmatch(r"-[\d.e+-]+", cell) for cell in cells if re.match(r"\s*[=+@-]", cell))


@pytest.mark.parametrize("name", [*HOSTILE, *UNPRINTABLE])
def test_names_stay_text_in_markdown(tmp_path, name):
    def tags(model, tensor):
        save(tmp_path / model, outliers([tensor]))
        save(tmp_path / "copy", {tensor: np.ones((8, 128), np.float32)})
        pages = [
            reports(tmp_path, *line)[2]
            for line in (["analyze", f"./{model}"], ["check", f"./{model}"], ["compare", f"./{model}", "copy"])
        ]
        assert all(letter.isprintable() or letter == "\n" for letter in "".join(pages))
        html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render("\n".join(pages))
        return [tag for tag in re.findall(r"<(\w+)", html) if tag != "code"]

    assert tags(re.sub("[/\0]", "", name), name) == tags("model", "weight")


def test_markdown_stays_on_a_screen(tmp_path):
    save(tmp_path / "m", outliers(f"layers.{index}.{'w' * 1000}" for index in range(1000)))
    schemes = ",".join(f"int{bits}:{tile}" for bits in range(2, 9) for tile in ("tensor", "channel"))
    markdown = reports(tmp_path, "analyze", "m", "--scheme", schemes, "--min-sqnr", 90)[2]
    assert markdown.count("\n") < 50
    assert len(markdown) < 5000
