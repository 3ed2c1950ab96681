import errno
import socket
from unittest import mock

import pytest

from fireside import FiresideError
from fireside.serving.server import Server
from fireside.values.listening import Listening

BINDING = " (while attempting to bind on address ('127.0.0.1', 80))"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.EADDRINUSE, f"Only one usage{BINDING}"), "the port is already in use"),
        (OSError(10013, f"Access is forbidden{BINDING}"), "Access is forbidden"),
        (socket.gaierror(11001, "getaddrinfo failed"), "there is no such address"),
    ],
)
def test_windows_reasons_for_not_listening_are_given_in_words(monkeypatch, error, cause):
    monkeypatch.setattr(socket, "create_server", mock.Mock(side_effect=error))
    with pytest.raises(FiresideError, match=f"port 80: {cause}.$"):
        Server(mock.Mock(), Listening(port=80), "")
