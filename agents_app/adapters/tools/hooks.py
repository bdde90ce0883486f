"""A Python function as a hook. Any failure of a hook blocks its step."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from agents_app.adapters.tools import threads
from agents_app.adapters.tools.errors import describe
from agents_app.adapters.tools.functions import to_json_value
from agents_app.engine.effects import HookRequest, HookResult
from agents_app.engine.team.spec import HookPoint
from agents_app.toolkit import HookContext, Refuse

logger = logging.getLogger(__name__)

TIMEOUT = 30  # seconds

NonBlankText = Annotated[str, Field(pattern=r"\S")]


class _Delegation(BaseModel):
    model_config = ConfigDict(extra="forbid")

    request: NonBlankText | dict[str, Any] | None = None
    max_steps: Annotated[int, Field(ge=1)] | None = None


# The type that each hook point may return besides None. Points not listed may return anything.
RETURNS: dict[HookPoint, tuple[TypeAdapter[Any], str]] = {
    "before_model": (TypeAdapter(str), "text"),
    "after_model": (TypeAdapter(NonBlankText), "text that is not blank"),
    "before_tool": (TypeAdapter(dict[str, Any]), "a dict of arguments"),
    "delegation_start": (TypeAdapter(_Delegation), "a dict with `request`, `max_steps` or both"),
    "message_filter": (TypeAdapter(list[str]), "a list of texts"),
}


@dataclass(frozen=True)
class Hook:
    name: str
    point: HookPoint
    function: Callable[[HookContext], Any]
    source: str

    def __post_init__(self) -> None:
        try:
            inspect.signature(self.function).bind(None)
        except TypeError:
            raise TypeError("it must take one argument, its HookContext") from None

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""


def check_hook(hooks: Mapping[str, Hook], name: str, point: HookPoint) -> str | None:
    if name not in hooks:
        return f"This server has no hook named “{name}”."
    if hooks[name].point != point:
        return f"The hook “{name}” is for {hooks[name].point}, not for {point}."
    return None


async def run(hooks: Mapping[str, Hook], request: HookRequest) -> HookResult:
    if error := check_hook(hooks, request.hook, request.point):
        return HookResult(error=error)
    hook = hooks[request.hook]
    context = HookContext(**request.given, session_id=request.session, user=request.user)
    try:
        async with asyncio.timeout(TIMEOUT):
            outcome = await threads.on_thread(lambda: _begin(hook, context))
            if isinstance(outcome, HookResult):
                return outcome
            return await threads.on_loop(hook.source, _finish(hook, outcome))
    except TimeoutError:
        return HookResult(error=f"The hook {hook.name} gave no result in {TIMEOUT} s.")


def _begin(hook: Hook, context: HookContext) -> HookResult | Awaitable[Any]:
    try:
        value = hook.function(context)
        return value if inspect.isawaitable(value) else _checked(hook, value)
    except BaseException as error:
        return _raised(hook, error)


async def _finish(hook: Hook, pending: Awaitable[Any]) -> HookResult:
    try:
        return _checked(hook, await pending)
    except BaseException as error:
        return _raised(hook, error)


def _checked(hook: Hook, value: Any) -> HookResult:
    value = to_json_value(value)
    if value is not None and hook.point in RETURNS:
        adapter, wanted = RETURNS[hook.point]
        try:
            adapter.validate_python(value, strict=True)
        except ValidationError:
            return HookResult(error=f"The hook {hook.name} must return None or {wanted}.")
    return HookResult(value)


def _raised(hook: Hook, error: BaseException) -> HookResult:
    if isinstance(error, Refuse):
        return HookResult(error=str(error).strip() or f"The hook {hook.name} refused this.", refused=True)
    logger.warning("The hook %s in %s failed.", hook.name, hook.source, exc_info=error)
    return HookResult(error=f"The hook {hook.name} failed: {describe(error)}")
