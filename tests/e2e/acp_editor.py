"""The Agent Client Protocol's official SDK as the editor of `hermes-relay acp`.

    acp_editor.py PATH_OF_HERMES_RELAY

Run it in an empty project, paired under Ask Every Time with a host whose agent follows the tests' script.
"""

import asyncio
import json
import logging
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import cast

import acp
from acp import schema


class Editor:
    """Keeps what it is shown, and allows each request once."""

    def __init__(self) -> None:
        self.updates: list[object] = []
        self.asked: list[schema.ToolCallUpdate] = []

    async def session_update(self, session_id: str, update: object, **_: object) -> None:
        self.updates.append(update)

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: object
    ) -> schema.RequestPermissionResponse:
        self.asked.append(tool_call)
        once = next(option for option in options if option.kind == "allow_once")
        outcome = schema.AllowedOutcome(outcome="selected", option_id=once.option_id)
        return schema.RequestPermissionResponse(outcome=outcome)

    def text(self, kind: type[schema.AgentMessageChunk | schema.UserMessageChunk]) -> str:
        return "".join(block.text for update in self.updates if isinstance(update, kind) for block in texts(update))


class Complaints(logging.Handler):
    """The SDK only logs a notification that does not fit its schema."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(self.format(record))


def texts(chunk: schema.AgentMessageChunk | schema.UserMessageChunk) -> list[schema.TextContentBlock]:
    return [chunk.content] if isinstance(chunk.content, schema.TextContentBlock) else []


def diffs(call: schema.ToolCallUpdate | schema.ToolCallProgress) -> list[tuple[str, str | None, str]]:
    edits = [part for part in call.content or [] if isinstance(part, schema.FileEditToolCallContent)]
    return [(edit.path, edit.old_text, edit.new_text) for edit in edits]


def calling(tool: str, **arguments: str) -> str:
    return f"CALL {tool} {json.dumps(arguments)}"


@asynccontextmanager
async def started(editor: Editor) -> AsyncIterator[acp.Agent]:
    client = cast(acp.Client, editor)  # It offers no files and no terminals.
    spawned = acp.spawn_agent_process(client, sys.argv[1], "acp", env=os.environ, transport_kwargs={"stderr": None})
    async with spawned as (agent, _):
        hello = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        assert hello.agent_capabilities and hello.agent_capabilities.load_session, hello
        yield agent


async def main() -> None:
    project, complaints = Path.cwd(), Complaints()
    logging.getLogger().addHandler(complaints)
    file = project / "greeting.txt"
    file.write_text("hello\n")
    write = calling("desktop_write_file", path=file.name, content="goodbye\n")

    editor = Editor()
    async with started(editor) as agent:
        session = (await agent.new_session(cwd=str(project), mcp_servers=[])).session_id

        ended = await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(type="text", text=write)])
        edit = [(str(file), "hello\n", "goodbye\n")]
        assert ended.stop_reason == "end_turn" and file.read_text() == "goodbye\n", editor.updates
        assert [diffs(call) for call in editor.asked] == [edit], editor.asked
        last = [update for update in editor.updates if isinstance(update, schema.ToolCallProgress)][-1]
        assert (last.status, diffs(last)) == ("completed", edit), last
        assert "Tool said: " in editor.text(schema.AgentMessageChunk), editor.updates
        print("approved")

        sleep = calling("desktop_terminal", command="touch started; sleep 600")
        turn = asyncio.create_task(
            agent.prompt(session_id=session, prompt=[schema.TextContentBlock(type="text", text=sleep)])
        )
        while not (project / "started").exists():
            assert not turn.done(), turn
            await asyncio.sleep(0.02)
        await agent.cancel(session_id=session)
        assert (await turn).stop_reason == "cancelled"
        print("cancelled")

    editor = Editor()
    async with started(editor) as agent:
        listed = await agent.list_sessions(cwd=str(project))
        assert [found.session_id for found in listed.sessions] == [session], listed
        await agent.load_session(session_id=session, cwd=str(project), mcp_servers=[])
        assert editor.text(schema.UserMessageChunk).startswith(write), editor.updates
        assert "hermes-relay:" not in editor.text(schema.UserMessageChunk), editor.updates
        assert "Tool said: " in editor.text(schema.AgentMessageChunk), editor.updates

        ended = await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(type="text", text="SAY 3")])
        assert ended.stop_reason == "end_turn", ended
        assert editor.text(schema.AgentMessageChunk).endswith("word0 word1 word2"), editor.updates
        assert not complaints.messages, complaints.messages
        print("reloaded")


if __name__ == "__main__":
    asyncio.run(main())
