"""Checks recorded replies against Microsoft's OpenAPI files, and prints how many it checked.

Usage: openapi.py SPECS EXCHANGES, where EXCHANGES is a JSON list of {method, path, status, body}.
A reply is checked against every API version that has its route.
"""

import json
import re
import sys
from pathlib import Path
from urllib.parse import quote, urlparse

from jsonschema import Draft4Validator
from referencing import Registry
from referencing.jsonschema import DRAFT4


def read(path: Path | str):
    return json.loads(Path(path).read_text(encoding="utf-8-sig"))


def matches(route: str, path: str) -> bool:
    pattern = re.sub(r"\{\w+\}", "[^/]+", route.replace("{resourceUri}", ".+"))
    return re.fullmatch(pattern, path.split("?")[0], re.IGNORECASE) is not None


def main(specs: str, exchanges: str) -> None:
    files = [
        file
        for file in Path(specs).resolve().rglob("*.json")
        if "examples" not in file.parts
    ]
    routes = [
        (file, *route)
        for file in files
        for route in read(file).get("paths", {}).items()
    ]
    registry = Registry(
        retrieve=lambda uri: DRAFT4.create_resource(read(urlparse(uri).path))
    )

    checked = 0
    for exchange in read(exchanges):
        method, path, status = (
            exchange["method"].lower(),
            exchange["path"],
            exchange["status"],
        )
        found = [
            each for each in routes if matches(each[1], path) and method in each[2]
        ]
        assert found, f"no specification has {method} {path}"
        for file, route, operations in found:
            key = str(status) if status < 400 else "default"
            if "schema" in operations[method]["responses"][key]:
                pointer = (
                    f"/paths/{quote(route.replace('/', '~1'))}/{method}/responses/{key}"
                )
                schema = {"$ref": f"{file.as_uri()}#{pointer}/schema"}
                Draft4Validator(schema, registry=registry).validate(exchange["body"])
        checked += 1
    print(checked)


if __name__ == "__main__":
    main(*sys.argv[1:])
