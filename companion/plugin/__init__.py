"""Tells a Hermes agent about the tools of the hermes-relay desktop client, and forwards its calls to the relay.

`hermes-relay companion install` writes this folder, and replaces whatever was changed in it. The plugin decides
nothing: state and policy are on the user's computer.
"""

import json
import logging
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import Any, Protocol
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

Json = dict[str, Any]

MODE = "desktop_autopilot"
LIST = "desktop_list_surfaces"
CONTEXT = "desktop_autopilot_context"
ACTIVITY = "desktop_autopilot_activity"

# The relay itself gives up after 30 s.
TOOL_SECONDS = 35.0
# A messenger's gateway runs a command on its event loop.
COMMAND_SECONDS = 5.0
HOOK_SECONDS = 2.0
# Escaped, a longer reply might not fit in the 2 MiB that the relay takes.
REPLY_CHARACTERS = 300_000

logger = logging.getLogger(__name__)


class Host(Protocol):
    """What this plugin uses of Hermes' `PluginContext`."""

    def register_tool(
        self, *, name: str, toolset: str, schema: Json, handler: Callable[..., object], check_fn: Callable[[], bool]
    ) -> None: ...

    def register_hook(self, hook_name: str, callback: Callable[..., object]) -> None: ...

    def register_command(
        self, name: str, handler: Callable[[str], str], *, description: str, args_hint: str
    ) -> None: ...


def failure(code: str, message: str) -> Json:
    return {"ok": False, "error": code, "message": message}


def request(path: str, body: Json | None, seconds: float) -> Json:
    """The relay's answer, or a failure in the relay's own form."""
    url = os.environ.get("DESKTOP_RELAY_URL", "http://127.0.0.1:8767").rstrip("/")
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("DESKTOP_RELAY_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    # Half of a surrogate pair, which a model can write, is not text to the client.
    data = None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace")
    try:
        try:
            # The relay takes these requests only from its own machine, so a proxy would only get to read them.
            response = build_opener(ProxyHandler({})).open(
                Request(f"{url}/desktop/{path}", data, headers), None, seconds
            )
        except HTTPError as refusal:
            response = refusal
        with response:
            status, text = response.status, response.read().decode(errors="replace")
    except (OSError, HTTPException, ValueError) as error:
        return {"error": f"relay_unreachable: no answer from the relay at {url}: {error}"}
    try:
        answer = json.loads(text)
    except ValueError:
        answer = None
    return answer if isinstance(answer, dict) else {"error": f"the relay answered HTTP {status}: {text[:200]}"}


def call(tool: str, arguments: Json, seconds: float) -> Json:
    """The tool's result. A failure anywhere on the way is a result too."""
    answer = request(tool, arguments, seconds)
    if answer.get("ok") is True and isinstance(result := answer.get("result"), dict):
        return {"ok": True, **result}
    message = str(answer.get("error", "the relay's answer has no result"))
    coded = re.fullmatch(r"([a-z]+(?:_[a-z]+)+): (.*)", message, re.DOTALL)
    return failure(coded[1], coded[2]) if coded else failure("failed", message)


def desktops(tool: str) -> list[str]:
    """The connected computers that offer `tool`. The relay's `_ping` would count one that offers nothing."""
    clients = request("health", None, HOOK_SECONDS).get("clients") or []
    return [client["device_id"] for client in clients if tool in client["advertised_tools"]]


def is_offered(tool: str) -> bool:
    return bool(desktops(tool))


def only_desktop(tool: str) -> str | None:
    """The relay wants a name whenever several are connected, even if one alone has the tool."""
    found = desktops(tool)
    return found[0] if len(found) == 1 else None


def for_model(result: Json) -> str | Json:
    """As text, a picture would fill the model's context and show it nothing."""
    picture = result.pop("bytes_base64", None)
    text = json.dumps(result, ensure_ascii=False)
    if picture is None:
        return text
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{picture}"}}
    summary = f"{text}\nThis model cannot be shown the picture. Use save_to to keep it for the user."
    return {"_multimodal": True, "content": [{"type": "text", "text": text}, image], "text_summary": summary}


class Companion:
    """Forwards the calls and the turns of one Hermes process."""

    def __init__(self) -> None:
        # One thread keeps events in order, and off the turn's own time.
        self._sender = ThreadPoolExecutor(max_workers=1, thread_name_prefix="hermes-relay-companion")
        # The computer of each session that is in a turn.
        self._turns: dict[str, str] = {}
        # The computers that last said that Autopilot is on. The others are sent no activity and no reply.
        self._piloted: set[str] = set()
        # A computer asks just once that the model introduce the mode. No model reads a command's result.
        self._welcomes: dict[str | None, str] = {}

    def use_tool(self, tool: str, arguments: Json, **_: object) -> str | Json:
        device = arguments.get("device") or only_desktop(tool)
        return for_model(self._call(tool, arguments, device, TOOL_SECONDS))

    def run_command(self, line: str) -> str:
        action, _, named = line.strip().partition(" ")
        action = action.lower() or "status"
        if action not in ("on", "off", "status"):
            return (
                "Usage: /autopilot [on|off|status] [computer]. `hermes-relay autopilot` on that computer has the rest."
            )
        tool, arguments = (LIST, {}) if action == "status" else (MODE, {"state": action})
        device = named.strip() or only_desktop(tool)
        if not device and not is_offered(tool):
            return "No connected computer offers Autopilot. On yours, run: hermes-relay autopilot enable"
        result = self._call(tool, arguments, device, COMMAND_SECONDS)
        self._welcomes[device] = result.get("welcome") or self._welcomes.get(device, "")
        if "message" in result:
            return str(result["message"])
        panels = ", ".join(surface["id"] for surface in result["surfaces"]) or "none"
        return f"Autopilot is {'on' if result['autopilot'] else 'off'}. Open panels: {panels}."

    def start_turn(self, session_id: str = "", **_: object) -> Json | None:
        asked = self._sender.submit(self._context, session_id)
        try:
            context = asked.result(HOOK_SECONDS)
        except Exception as error:
            asked.cancel()
            logger.debug("This turn has no Autopilot context: %r", error)
            return None
        return {"context": context} if context else None

    def note_tool(self, event: str, session_id: str = "", tool_call_id: str = "", **_: object) -> None:
        self._post(self._tool_event, session_id, {"event": event, "call": tool_call_id})

    def end_turn(self, session_id: str = "", assistant_response: str = "", **_: object) -> None:
        self._post(self._turn_ended, session_id, assistant_response)

    def _post(self, send: Callable[..., None], *arguments: object) -> None:
        try:
            self._sender.submit(send, *arguments)
        except RuntimeError as error:
            logger.debug("Autopilot misses an event, as the process is ending: %r", error)

    def _context(self, session: str) -> str:
        # Nothing says which computer a turn is about, so with several that could be meant, none is told of it.
        if device := only_desktop(CONTEXT):
            self._turns[session] = device
            result = self._call(CONTEXT, {"session": session}, device, HOOK_SECONDS)
            welcome = self._welcomes.pop(device, "") if result.get("autopilot") else ""
            return f"{result.get('context', '')}\n{welcome}".strip()
        return ""

    def _tool_event(self, session: str, event: Json) -> None:
        if (device := self._turns.get(session)) in self._piloted:
            answer = self._call(ACTIVITY, {"session": session, **event}, device, HOOK_SECONDS)
            if not answer["ok"]:
                # Otherwise events would pile up behind a computer that has gone to sleep.
                self._piloted.discard(device)

    def _turn_ended(self, session: str, reply: str) -> None:
        if device := self._turns.pop(session, None):
            event = {"event": "turn_ended", "session": session}
            if reply and device in self._piloted:
                event["reply"] = reply[:REPLY_CHARACTERS]
            self._call(ACTIVITY, event, device, HOOK_SECONDS)

    def _call(self, tool: str, arguments: Json, device: str | None, seconds: float) -> Json:
        result = call(tool, {**arguments, "device": device} if device else arguments, seconds)
        if device and "autopilot" in result:
            (self._piloted.add if result["autopilot"] else self._piloted.discard)(device)
        return result


def register(ctx: Host) -> None:
    """Hermes calls this once, when it loads the plugin."""
    companion = Companion()
    for schema in json.loads(Path(__file__).with_name("tools.json").read_text(encoding="utf-8")):
        name = schema["name"]
        # In the relay's own toolset, they are off wherever the operator has turned that off.
        handler, check = partial(companion.use_tool, name), partial(is_offered, name)
        ctx.register_tool(name=name, toolset="desktop", schema=schema, handler=handler, check_fn=check)
    ctx.register_hook("pre_llm_call", companion.start_turn)
    ctx.register_hook("pre_tool_call", partial(companion.note_tool, "tool_started"))
    ctx.register_hook("post_tool_call", partial(companion.note_tool, "tool_finished"))
    ctx.register_hook("post_llm_call", companion.end_turn)
    # Despite its name, this follows every turn, and alone follows one that was interrupted or has no reply.
    ctx.register_hook("on_session_end", companion.end_turn)
    ctx.register_command(
        "autopilot",
        companion.run_command,
        description="Turn Autopilot on or off at your computer",
        args_hint="[on|off|status]",
    )
