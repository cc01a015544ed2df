"""JSON files: an object on each line, or one array of objects."""

import json
from typing import Any

from iaeval_captum.data.table import Table
from iaeval_captum.errors import InputError


def read_records(text: str, source: str) -> Table:
    if text.lstrip().startswith("["):
        unit, records = "item", dict(enumerate(_parse(text, source, 1), 1))
    else:
        lines = enumerate(text.split("\n"), 1)
        unit, records = "line", {n: _parse(line, source, n) for n, line in lines if line.strip()}
    for number, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f"{source}, {unit} {number}: expected an object, {{...}}.")
    names = list(dict.fromkeys(name for record in records.values() for name in record))
    columns = [[record.get(name) for record in records.values()] for name in names]
    return Table(source, names, columns, list(records), unit)


def _parse(text: str, source: str, line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise InputError(
            f"{source}, line {line}: not valid JSON ({getattr(error, 'msg', error)}). "
            "Expected one object on each line, or one array of objects."
        ) from error
