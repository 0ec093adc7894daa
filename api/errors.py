"""Turns every error into a `{error, code}` response."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from domain import limits
from domain.base import Record, storable
from domain.errors import Invalid, Refusal, invalid_fields


class ErrorBody(Record):
    error: str
    code: str


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": ErrorBody} for status in (401, 403, 404, 409, 412, 413, 422, 502, 503)
}


def refusal_response(refusal: Refusal) -> JSONResponse:
    headers = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None
    return JSONResponse({"error": storable(str(refusal)), "code": refusal.code}, refusal.status, headers)


def as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case RequestValidationError():
            return _invalid_request(list(error.errors()))
        case ValidationError():
            return invalid_fields(error.errors())
        case HTTPException(__cause__=Refusal() as refusal):
            return refusal
        case HTTPException(status_code=400):
            return Invalid("The body is not UTF-8 JSON nested at most {limit} deep.", limit=limits.NESTING)
    return Refusal("Something went wrong in the service. Its log has the cause.")


def install(app: FastAPI) -> None:
    for kind in (Refusal, RequestValidationError, ValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _handle)


async def _handle(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException) and error.status_code != 400:
        status = HTTPStatus(error.status_code)
        body = {"error": f"{status.phrase}: {request.method} {request.url.path}", "code": status.name.lower()}
        return JSONResponse(body, status, error.headers)
    return refusal_response(as_refusal(error))


def _invalid_request(errors: list[dict[str, Any]]) -> Invalid:
    if errors[0]["type"] == "json_invalid":
        cause, position = errors[0]["ctx"]["error"], errors[0]["loc"][1]
        return Invalid(
            "The body is not JSON: {cause}, at character {position}.", cause=cause, position=position
        )
    if isinstance(errors[0].get("input"), bytes):
        return Invalid("Send the body with Content-Type: application/json.")
    return invalid_fields([error | {"loc": error["loc"][1:] or error["loc"]} for error in errors])
