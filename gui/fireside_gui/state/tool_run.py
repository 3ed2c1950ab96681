"""Running one call that has been allowed, off the window's thread."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from fireside.chats.database import database_path, make_durable
from fireside.chats.records import ChatRecord
from fireside.tools.toolbox import unfinished
from fireside.values.cancel import Cancel
from fireside.values.errors import FiresideError, StorageError
from fireside.values.messages import Message
from fireside.values.tools import ToolCall
from fireside.values.work import Done, Ticket
from fireside_gui.state.alerts import Alert
from fireside_gui.state.backend import Listener
from fireside_gui.state.services import Services

_ROOM_IF_UNKNOWN = 4096
_NOT_SAVED = "The tool was not run, because the chat could not be saved first."


def start_tool(
    services: Services,
    chat: ChatRecord,
    history: Sequence[Message],
    call: ToolCall,
    on_result: Callable[[Message], object],
) -> Ticket:
    """Run a call whose unfinished result has been saved. `history` is what leads up to that.

    The tool starts only once that is on the disk, or a crash would hide that it has run.
    """

    def room(cancel: Cancel) -> int:
        with suppress(FiresideError):  # The next reply reports it.
            if model:
                return model.room([*history, Message.result_of(call, "")], cancel).tokens
        return _ROOM_IF_UNKNOWN

    def is_durable() -> bool:
        with suppress(StorageError):
            if is_saved:
                make_durable(database_path())
                return True
        return False

    def job(cancel: Cancel, send: Listener) -> None:
        if is_durable():
            send(toolbox.run(call, cancel, room(cancel)))
        else:
            send(Message.result_of(call, _NOT_SAVED, "error"))

    def listen(answer: Message | Done) -> None:
        if isinstance(answer, Message):
            on_result(answer)
        elif answer.error:
            services.alerts.show(Alert(str(answer.error)), chat.id)
            on_result(unfinished(call))

    toolbox, is_saved = services.toolbox(chat), services.repository.flush()
    model = services.replying_model(chat) if services.models.is_ready else None
    return services.backend.spawn(job, listen)
