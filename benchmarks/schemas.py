"""Public schemas: which are accepted, and whether a verdict of "valid" can be trusted."""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import Any

from harness import MODELS
from jsonschema.validators import validator_for
from referencing import Registry

import fireside
from fireside import Cancel, FiresideError, Format, Sampling
from fireside.formats.check import check, violation

TOKENS = 200


def acceptance(schemas: dict[str, Any]) -> int:
    refused = partly = 0
    for name, schema in schemas.items():
        try:
            if unenforced := check(Format.json_schema(schema), Cancel()).unenforced:
                partly += 1
                print(f"  {name}: does not enforce {', '.join(unenforced)}")
        except FiresideError as error:
            refused += 1
            print(f"  {name}: REFUSED: {error}")
    print(f"{len(schemas) - refused} of {len(schemas)} accepted, {partly} with unenforced keywords")
    return refused


def replies(schemas: dict[str, Any], source: str) -> int:
    """Each verdict is checked again here, by a plain validator."""
    tally: Counter[str] = Counter()
    with fireside.load(source, engine=fireside.Engine(cache=False, threads=1)) as model:
        for seed, (name, schema) in enumerate(schemas.items()):
            try:
                reply = model.reply(
                    "Write one short example record in JSON.",
                    constraint=Format.json_schema(schema),
                    sampling=Sampling(seed=seed, max_tokens=TOKENS),
                )
            except FiresideError as error:
                tally["failed"] += 1
                print(f"  {name}: {error}")
                continue
            tally["valid" if reply.valid else "invalid" if reply.finish == "end" else "cut"] += 1
            validator = validator_for(schema)(schema, registry=Registry())
            if reply.valid and not validator.is_valid(json.loads(reply.text)):
                tally["wrongly marked valid"] += 1
                print(f"  {name}: WRONGLY VALID: {reply.text}")
    wrong = tally.pop("wrongly marked valid", 0)
    print(f"replies of up to {TOKENS} tokens: {dict(tally)}; {wrong} wrongly marked valid")
    return wrong


def test_suite(folder: Path) -> int:
    """Judge each instance as if a model had written it, giving no credit to the mask."""
    tally: Counter[tuple[bool, str]] = Counter()
    for file in sorted(folder.glob("*.json")):
        for group in json.loads(file.read_text("utf-8")):
            for case in group["tests"]:
                verdict = _verdict(Format.json_schema(group["schema"]), json.dumps(case["data"]))
                tally[case["valid"], verdict] += 1
                if verdict == "valid" and not case["valid"]:
                    print(f"  WRONGLY VALID: {file.name}: {group['description']}")
    for is_valid in (False, True):
        counts = {it: tally[is_valid, it] for it in ("valid", "invalid", "schema refused")}
        print(f"test suite, {'valid' if is_valid else 'invalid'} instances, marked: {counts}")
    return tally[False, "valid"]


def _verdict(schema: Format, document: str) -> str:
    try:
        check(schema, Cancel())
    except FiresideError:
        return "schema refused"
    return "invalid" if violation(schema, document, Cancel()) else "valid"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds real-world.jsonl and test-suite/")
    parser.add_argument("--model", default=MODELS[0])
    arguments = parser.parse_args()
    lines = (arguments.folder / "real-world.jsonl").read_text("utf-8").splitlines()
    real = {entry["name"]: entry["schema"] for entry in map(json.loads, lines)}
    faults = acceptance(real) + test_suite(arguments.folder / "test-suite")
    raise SystemExit(bool(faults + replies(real, arguments.model)))
