"""The plugin as `hermes-relay companion install` writes it, between a stand-in for Hermes and one for the relay."""

import importlib.util
import json
import os
import subprocess
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue
from typing import Any

import pytest

Json = dict[str, Any]

PROGRAM = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parent.parent / "target")) / "debug/hermes-relay"
PATIENCE = 60
CONTEXT, ACTIVITY = "desktop_autopilot_context", "desktop_autopilot_activity"
OFFERED = [CONTEXT, ACTIVITY, "desktop_autopilot", "desktop_list_surfaces", "desktop_screenshot", "desktop_launch_app"]


class Relay(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.desktops = {"laptop": OFFERED}
        self.answers: dict[str, tuple[int, object]] = {}
        self.calls: Queue[tuple[str, Json]] = Queue()
        self.authorization: str | None = None
        self.awake = threading.Event()
        self.awake.set()

    def gives(self, tool: str, **result: object) -> None:
        self.answers[tool] = (200, {"ok": True, "result": result})

    def next_call(self) -> tuple[str, Json]:
        return self.calls.get(timeout=PATIENCE)


class Handler(BaseHTTPRequestHandler):
    server: Relay

    def do_GET(self) -> None:
        clients = [{"device_id": name, "advertised_tools": tools} for name, tools in self.server.desktops.items()]
        self.answer(200, {"clients": clients})

    def do_POST(self) -> None:
        tool = self.path.removeprefix("/desktop/")
        self.server.authorization = self.headers["Authorization"]
        self.server.calls.put((tool, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        self.server.awake.wait()
        self.answer(*self.server.answers.get(tool, (200, {"ok": True, "result": {}})))

    def answer(self, status: int, body: object) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())


class Hermes:
    def __init__(self, folder: Path) -> None:
        self.tools: dict[str, Json] = {}
        self.hooks: dict[str, Callable[..., object]] = {}
        self.commands: dict[str, Callable[[str], str]] = {}
        spec = importlib.util.spec_from_file_location("companion", folder / "__init__.py")
        assert spec
        assert spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        self.plugin = vars(module)
        self.plugin.update(HOOK_SECONDS=PATIENCE, COMMAND_SECONDS=PATIENCE)
        self.plugin["register"](self)

    def register_tool(self, name: str, **tool: object) -> None:
        self.tools[name] = tool

    def register_hook(self, hook_name: str, callback: Callable[..., object]) -> None:
        self.hooks[hook_name] = callback

    def register_command(self, name: str, handler: Callable[[str], str], **_: str) -> None:
        self.commands[name] = handler

    def fire(self, hook: str, **fields: object) -> object:
        return self.hooks[hook](session_id="s1", task_id="t1", telemetry_schema_version=1, **fields)

    def use(self, tool: str, **arguments: object) -> Json:
        result: str | Json = self.tools[tool]["handler"](arguments, task_id="t1")
        return result if isinstance(result, dict) else dict(json.loads(result))

    def whole_turn(self, reply: str) -> object:
        context = self.fire("pre_llm_call", user_message="private")
        assert self.fire("pre_tool_call", tool_name="terminal", args={"command": "private"}, tool_call_id="c1") is None
        self.fire("post_tool_call", tool_name="terminal", result="private", tool_call_id="c1")
        self.fire("post_llm_call", assistant_response=reply)
        self.fire("on_session_end", completed=True)
        return context


@pytest.fixture(scope="session")
def installed(tmp_path_factory: pytest.TempPathFactory) -> Path:
    home = tmp_path_factory.mktemp("hermes")
    (home / "config.yaml").write_text("model: scripted\n")
    subprocess.run([PROGRAM, "companion", "install"], env={"HOME": str(home), "HERMES_HOME": str(home)}, check=True)
    return home / "plugins/hermes-relay-companion"


@pytest.fixture
def relay(monkeypatch: pytest.MonkeyPatch) -> Iterator[Relay]:
    with Relay() as relay:
        threading.Thread(target=relay.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("DESKTOP_RELAY_URL", f"http://127.0.0.1:{relay.server_port}/")
        yield relay
        relay.awake.set()
        relay.shutdown()


@pytest.fixture
def hermes(installed: Path, relay: Relay) -> Iterator[Hermes]:
    hermes = Hermes(installed)
    yield hermes
    # What is still queued must go to this test's relay, and not to the usual address.
    relay.awake.set()
    hermes.hooks["pre_llm_call"].__self__._sender.shutdown()  # type: ignore[attr-defined]


def test_the_model_is_offered_what_a_computer_offers_and_never_the_hidden_tools(hermes: Hermes, relay: Relay) -> None:
    assert len(hermes.tools) == 10
    assert {tool["toolset"] for tool in hermes.tools.values()} == {"desktop"}
    assert {name for name, tool in hermes.tools.items() if tool["check_fn"]()} == set(OFFERED) - {CONTEXT, ACTIVITY}

    relay.desktops = {"restricted": []}
    assert not any(tool["check_fn"]() for tool in hermes.tools.values())


def test_a_call_goes_to_the_one_computer_that_has_the_tool_unless_it_names_one(hermes: Hermes, relay: Relay) -> None:
    relay.desktops["server"] = ["desktop_terminal"]
    relay.gives("desktop_launch_app", pid=7)

    assert hermes.use("desktop_launch_app", app="Cálculo \ud83d") == {"ok": True, "pid": 7}
    assert relay.next_call() == ("desktop_launch_app", {"app": "Cálculo ?", "device": "laptop"})
    hermes.use("desktop_launch_app", app="paint", device="server")
    assert relay.next_call()[1]["device"] == "server"


@pytest.mark.parametrize(
    ("answer", "code", "message"),
    [
        ((200, {"ok": False, "error": "blocked_app: a shell"}), "blocked_app", "a shell"),
        ((200, {"ok": True, "result": {"ok": False, "error": "invalid_id", "message": "no"}}), "invalid_id", "no"),
        ((200, {"ok": False, "error": "aborted: access is disabled"}), "failed", "aborted: access is disabled"),
        ((502, {"ok": False, "error": "No desktop client connected."}), "failed", "No desktop client connected."),
        ((413, b"too large"), "failed", "the relay answered HTTP 413: too large"),
        ((200, []), "failed", "the relay answered HTTP 200: []"),
    ],
)
def test_every_failure_is_a_result(
    hermes: Hermes, relay: Relay, answer: tuple[int, object], code: str, message: str
) -> None:
    relay.answers["desktop_launch_app"] = answer

    assert hermes.use("desktop_launch_app", app="x") == {"ok": False, "error": code, "message": message}


def test_a_screenshot_reaches_the_model_as_a_picture(hermes: Hermes, relay: Relay) -> None:
    relay.gives("desktop_screenshot", bytes_base64="UE5H", width=4)

    result = hermes.use("desktop_screenshot")

    text, image = result["content"]
    assert result["_multimodal"] is True
    assert json.loads(text["text"]) == {"ok": True, "width": 4}
    assert image["image_url"]["url"] == "data:image/png;base64,UE5H"
    assert "UE5H" not in result["text_summary"]


def test_the_token_is_sent_and_no_proxy_is_used(hermes: Hermes, relay: Relay, monkeypatch: pytest.MonkeyPatch) -> None:
    for name, value in [("DESKTOP_RELAY_TOKEN", "t0ken"), ("http_proxy", "http://127.0.0.1:0"), ("no_proxy", "")]:
        monkeypatch.setenv(name, value)

    assert hermes.use("desktop_screenshot") == {"ok": True}
    assert relay.authorization == "Bearer t0ken"


def test_in_the_mode_a_turn_gets_its_context_and_reports_each_step_once(hermes: Hermes, relay: Relay) -> None:
    relay.gives(CONTEXT, autopilot=True, context="Be brief.")

    assert hermes.whole_turn("Done.") == {"context": "Be brief."}
    hermes.fire("pre_llm_call")

    about = {"session": "s1", "device": "laptop"}
    assert [relay.next_call() for _ in range(5)] == [
        (CONTEXT, about),
        (ACTIVITY, {"event": "tool_started", "call": "c1", **about}),
        (ACTIVITY, {"event": "tool_finished", "call": "c1", **about}),
        (ACTIVITY, {"event": "turn_ended", "reply": "Done.", **about}),
        (CONTEXT, about),
    ]


def test_out_of_the_mode_no_reply_and_no_step_leaves_the_host(hermes: Hermes, relay: Relay) -> None:
    relay.gives(CONTEXT, autopilot=False, context="")

    assert hermes.whole_turn("private") is None

    assert relay.next_call()[0] == CONTEXT
    assert relay.next_call() == (ACTIVITY, {"event": "turn_ended", "session": "s1", "device": "laptop"})


def test_a_turn_that_enters_the_mode_has_its_reply_sent(hermes: Hermes, relay: Relay) -> None:
    relay.gives("desktop_autopilot", autopilot=True)

    hermes.fire("pre_llm_call")
    hermes.use("desktop_autopilot", state="on")
    hermes.fire("post_llm_call", assistant_response="Here.")

    assert [relay.next_call()[1].get("reply") for _ in range(3)] == [None, None, "Here."]


def test_an_interrupted_turn_ends(hermes: Hermes, relay: Relay) -> None:
    hermes.fire("pre_llm_call")
    hermes.fire("on_session_end", interrupted=True)

    assert [relay.next_call()[1].get("event") for _ in range(2)] == [None, "turn_ended"]


def test_a_turn_that_could_be_about_two_computers_is_told_to_neither(hermes: Hermes, relay: Relay) -> None:
    relay.desktops["tower"] = OFFERED

    assert hermes.whole_turn("private") is None
    assert hermes.fire("pre_llm_call") is None
    assert relay.calls.empty()


def test_a_turn_goes_on_while_the_computer_is_asleep(hermes: Hermes, relay: Relay) -> None:
    relay.gives(CONTEXT, autopilot=True, context="Too late.")
    relay.awake.clear()
    hermes.plugin["HOOK_SECONDS"] = 0.2

    assert hermes.whole_turn("Done.") is None


@pytest.mark.usefixtures("relay")
@pytest.mark.parametrize("url", ["http://127.0.0.1:0", "not an address"])
def test_with_no_relay_nothing_raises(hermes: Hermes, monkeypatch: pytest.MonkeyPatch, url: str) -> None:
    monkeypatch.setenv("DESKTOP_RELAY_URL", url)

    assert hermes.whole_turn("Done.") is None
    assert hermes.use("desktop_screenshot")["error"] == "relay_unreachable"
    assert hermes.tools["desktop_screenshot"]["check_fn"]() is False


def test_the_slash_command_switches_the_mode_and_tells_how_it_stands(hermes: Hermes, relay: Relay) -> None:
    autopilot = hermes.commands["autopilot"]
    relay.gives("desktop_autopilot", autopilot=True, message="Piloto automático activado.")
    relay.gives("desktop_list_surfaces", autopilot=True, surfaces=[{"id": "table-1"}, {"id": "web-2"}])

    assert autopilot(" ON  Work laptop") == "Piloto automático activado."
    assert relay.next_call() == ("desktop_autopilot", {"state": "on", "device": "Work laptop"})
    assert autopilot("") == "Autopilot is on. Open panels: table-1, web-2."
    assert autopilot("tour").startswith("Usage:")
    relay.desktops = {"restricted": []}
    assert autopilot("on").endswith("hermes-relay autopilot enable")


def test_a_welcome_that_the_command_was_given_reaches_the_next_turn_only(hermes: Hermes, relay: Relay) -> None:
    relay.gives("desktop_autopilot", autopilot=True, message="On.", welcome="Introduce it.")
    relay.gives(CONTEXT, autopilot=True, context="Be brief.")

    hermes.commands["autopilot"]("on")

    assert hermes.fire("pre_llm_call") == {"context": "Be brief.\nIntroduce it."}
    assert hermes.fire("pre_llm_call") == {"context": "Be brief."}
