"""Read and validate JSON files that have a `format` version number."""

import json
import reprlib

from pydantic import BaseModel, ValidationError

from panocli.errors import InputError
from panocli.io.files import StrPath, read_text


class _VersionHeader(BaseModel):
    format: int


def read_versioned_json[Model: BaseModel](
    path: StrPath, schema: type[Model], max_version: int, error_message: str
) -> Model:
    """Parse `path` as `schema`, and raise `InputError` with `error_message` if it is invalid.

    A file whose `format` exceeds `max_version` is rejected before validation.
    """
    text = read_text(path)
    try:
        document = json.loads(text)
    except ValueError as error:
        raise InputError(f"{path}: {error_message}: invalid JSON: {error}") from error
    except RecursionError:
        raise InputError(f"{path}: {error_message}: the JSON is nested too deeply") from None
    try:
        if (version := _VersionHeader.model_validate(document).format) > max_version:
            raise InputError(f"{path}: has format {version}; upgrade panocli to read it")
        return schema.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{path}: {error_message}: {_describe_first_error(error)}") from error


def _describe_first_error(error: ValidationError) -> str:
    details = error.errors()[0]
    key, value = ".".join(map(str, details["loc"])), details["input"]
    if not isinstance(value, dict):
        key = f"{key or 'the top level'} = {reprlib.repr(value)}"
    return ": ".join(filter(None, [key, details["msg"].removeprefix("Value error, ")]))
