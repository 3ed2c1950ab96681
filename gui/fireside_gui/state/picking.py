"""Going on from the version that the user picks, with its model and its preset."""

from pathlib import Path

from fireside.chats.chat_setup import ChatSetup
from fireside.chats.records import ChatRecord, Node
from fireside_gui.state.app_state import AppState
from fireside_gui.state.versions import Version


def pick(state: AppState, version: Version) -> None:
    """The set-up changes first, so that a queued message or a tool's result waits for the model."""
    comparison = state.chat.comparison
    if version.nodes and comparison and not comparison.picked:
        if reply := version.reply:
            _set_up_like(state, reply)
        state.chat.comparing.pick(version)


def _set_up_like(state: AppState, reply: Node) -> None:
    """A reply that was imported or edited names no model, and leaves the chat as it is."""
    made = ChatSetup.of_chat(ChatRecord(), [reply])
    if made.preset in state.presets.stored.all:
        state.presets.use(made.preset, loads_model=False)
    if model := made.model:
        usual = state.templates.usual_for(Path(model.path)) if model.path else None
        state.setups.set(state.setups.current.with_model(model, usual))
        state.chat_model.switch(model)
