"""A Python function as a tool: its signature and docstring are the interface."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import docstring_parser
from pydantic import BaseModel, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python

from agents_app.adapters.tools import threads
from agents_app.adapters.tools.errors import MAX_RESPONSE_BYTES, TooLarge, ToolError, describe
from agents_app.engine.effects import ToolRequest, ToolResult
from agents_app.engine.files.references import NewFile
from agents_app.engine.team.spec import Schema
from agents_app.engine.text import clean, to_json
from agents_app.toolkit import Files, ToolContext

logger = logging.getLogger(__name__)

State = dict[str, Any]


class Function:
    def __init__(self, name: str, function: Callable[..., Any], source: str) -> None:
        """Raises if the signature cannot be put as a JSON Schema."""
        if inspect.isasyncgenfunction(function):
            raise TypeError("it is an async generator, and a tool returns one result")
        self.name = name
        self.source = source
        self._function = function
        self._hints = get_type_hints(inspect.unwrap(function), include_extras=True)
        self._signature = [
            parameter
            for parameter in inspect.signature(function).parameters.values()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        ]
        docstring = docstring_parser.parse(inspect.getdoc(function) or "")
        self.description = _summary(docstring)
        self._arguments = self._model({note.arg_name: note.description for note in docstring.params})
        self.parameters: Schema = clean(self._arguments.model_json_schema(schema_generator=_Untitled))
        del self.parameters["title"]
        self.uses_state = any(map(self._is_context, self._signature))

    async def call(self, request: ToolRequest, files: Files | None = None) -> ToolResult:
        # The engine goes on while the function runs, so the state is taken now.
        before = dict(request.state) if self.uses_state else {}
        outcome = await threads.on_thread(
            partial(self._begin, request, before, Files() if files is None else files)
        )
        if isinstance(outcome, ToolResult):
            return outcome
        # Each file has its own loop, so its clients stay usable and blocking it holds up no other file.
        return await threads.on_loop(self.source, outcome)

    def _begin(
        self, request: ToolRequest, before: State, files: Files
    ) -> ToolResult | Coroutine[Any, Any, ToolResult]:
        context = ToolContext(deepcopy(before), request.agent, request.session, request.user, files)
        with self._failures_as_errors():
            value = self._invoke(request.arguments, context)
            if inspect.isawaitable(value):
                return self._finish(value, before, context)
            return _result(value, before, context)

    async def _finish(self, pending: Awaitable[Any], before: State, context: ToolContext) -> ToolResult:
        with self._failures_as_errors():
            return _result(await pending, before, context)

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> Any:
        try:
            validated = self._arguments.model_validate(deepcopy(arguments))
        except ValidationError as error:
            errors = (f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
            raise ToolError(f"The arguments do not fit: {'; '.join(errors)}") from None
        positional, named = [], {}
        for parameter in self._signature:
            value = context if self._is_context(parameter) else getattr(validated, _field_name(parameter))
            if parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(value)
            else:
                named[parameter.name] = value
        return self._function(*positional, **named)

    @contextmanager
    def _failures_as_errors(self) -> Iterator[None]:
        try:
            yield
        except (ToolError, asyncio.CancelledError):
            raise
        except BaseException as error:
            logger.warning("The tool %s in %s failed.", self.name, self.source, exc_info=True)
            raise ToolError(describe(error)) from None

    def _is_context(self, parameter: inspect.Parameter) -> bool:
        hint = self._hints.get(parameter.name)
        options = get_args(hint) if get_origin(hint) in (Union, UnionType, Annotated) else [hint]
        return ToolContext in options

    def _model(self, descriptions: dict[str, str | None]) -> type[BaseModel]:
        fields: dict[str, Any] = {}
        for parameter in self._signature:
            if not self._is_context(parameter):
                note = descriptions.get(parameter.name)
                field = Field(alias=parameter.name, description=note) if note else Field(alias=parameter.name)
                default = ... if parameter.default is parameter.empty else parameter.default
                hint = self._hints.get(parameter.name, Any)
                fields[_field_name(parameter)] = Annotated[hint, field], default
        return create_model(self.name, **fields)


class _Untitled(GenerateJsonSchema):
    """Leaves out field titles, which would only repeat the names at a cost in tokens."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _field_name(parameter: inspect.Parameter) -> str:
    """A prefixed name, since Pydantic reserves some that a parameter may have, such as `json`."""
    return f"argument_{parameter.name}"


def _summary(docstring: docstring_parser.Docstring) -> str:
    returns = docstring.returns and docstring.returns.description
    parts = [(docstring.description or "").strip(), f"Returns: {returns}" if returns else ""]
    return "\n\n".join(filter(None, parts))


def _result(value: Any, before: State, context: ToolContext) -> ToolResult:
    after = {**dict.fromkeys(before), **to_json_value(dict(context.state))}  # A deleted key becomes null.
    # Compared as JSON, in which 1 and true differ.
    changes = {k: v for k, v in after.items() if k not in before or to_json(v) != to_json(before[k])}
    value = to_json_value(value)
    if len(to_json([value, changes]).encode()) > MAX_RESPONSE_BYTES:
        raise TooLarge
    written = tuple(NewFile(name, data, "written") for name, data in context.files.written.items())
    return ToolResult(value, changes=changes, new_files=written)


def to_json_value(value: Any) -> Any:
    try:
        return clean(to_jsonable_python(value, fallback=str))
    except UnicodeError:  # bytes that are not text, or a lone surrogate
        if isinstance(value, dict):
            return clean({key: to_json_value(item) for key, item in value.items()})
        return clean([to_json_value(item) for item in value] if isinstance(value, list | tuple) else value)
