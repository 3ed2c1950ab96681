"""The server's errors, in the JSON shape and with the status codes of OpenAI's API."""

from http import HTTPStatus
from typing import Any

from fireside.values.errors import (
    FieldError,
    FiresideError,
    FormatError,
    InputError,
    TemplateError,
    TooLongError,
    UnavailableError,
)


class ApiError(FiresideError):
    """An error response. `param` names the request's field at fault, if one is."""

    def __init__(
        self, message: str, param: str | None = None, code: str | None = None, status: int = 400
    ) -> None:
        super().__init__(message)
        self.param, self.code, self.status = param, code, status

    def as_json(self) -> dict[str, Any]:
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        kind = "rate_limit_error" if self.status == HTTPStatus.TOO_MANY_REQUESTS else kind
        return {
            "error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        }


def queue_full() -> ApiError:
    """Return the error for a request that there is no room to keep waiting."""
    return ApiError("Too many requests are waiting. Try again soon.", None, "queue_full", 429)


def api_error_for(error: FiresideError) -> ApiError:
    """Give any of Fireside's errors its HTTP status and OpenAI's code."""
    match error:
        case ApiError():
            return error
        case TooLongError():
            return ApiError(str(error), None, "context_length_exceeded")
        case FieldError():
            return ApiError(str(error), error.param, error.code)
        case InputError() | TemplateError() | FormatError():
            return ApiError(str(error))
        case UnavailableError():
            return ApiError(str(error), code="model_unavailable", status=503)
    return ApiError(str(error), status=500)
