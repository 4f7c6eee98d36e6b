"""The web application of `dnoc serve`. No field of a request is ever read as a path or a URL."""

import asyncio
import queue
from typing import Annotated, Any

import fastapi
import pydantic
from fastapi import File, Form, HTTPException, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dnoc_tf import __version__
from dnoc_tf.common.errors import DnocError
from dnoc_tf.formats import name_lists, photos
from dnoc_tf.formats.sample import Sample
from dnoc_tf.outputs.tables import json_row
from dnoc_tf.serving.batcher import Batcher

_Switch = bool | None
_Text = Annotated[str, pydantic.Field(max_length=1000)] | None
_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The photo or an option cannot be used"},
    413: {"description": "The request is too large"},
    503: {"description": "Too many photos are waiting"},
}


class Upload(pydantic.BaseModel, extra="forbid"):
    """A photo, and options in place of those that the server was started with."""

    photo: Annotated[UploadFile, File()]
    detail: _Switch = pydantic.Field(None, description="Two to four sentences")
    sentence: _Switch = pydantic.Field(None, description="A capital letter and a full stop")
    only_listed: _Switch = pydantic.Field(None, description="Names only the server's own things")
    exclude: _Text = pydantic.Field(None, description="Words never to say, between commas")
    prefix: _Text = pydantic.Field(None, description="Text before the caption")
    subject: _Text = pydantic.Field(None, description="The name of the photo's main subject")

    def options(self) -> dict[str, Any]:
        options = self.model_dump(exclude={"photo"}, exclude_none=True)
        if self.exclude is not None:  # A list, since a string may name a file.
            options["exclude"] = name_lists.split_names(self.exclude)
        return options


class _SizeLimit:
    """Refuses a body by its stated length, or else as soon as too much of it has come."""

    def __init__(self, app: ASGIApp, megabytes: int) -> None:
        self._app, self._megabytes = app, megabytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        stated, received = int(dict(scope.get("headers", ())).get(b"content-length", 0)), 0

        def check(size: int) -> None:
            if size > self._megabytes << 20:
                raise HTTPException(413, f"The request is over the limit of {self._megabytes} MB.")

        async def limited() -> Message:
            nonlocal received
            check(stated)
            message = await receive()
            check(received := received + len(message.get("body", b"")))
            return message

        await self._app(scope, limited, send)


def _check_header(photo: bytes) -> None:
    """Junk need not wait in the queue to be refused."""
    with photos.opened(photo):
        pass


def application(batcher: Batcher, max_upload_mb: int) -> fastapi.FastAPI:
    app = fastapi.FastAPI(title="dnoc_tf", version=__version__, redoc_url=None)
    app.add_middleware(_SizeLimit, megabytes=max_upload_mb)

    @app.exception_handler(DnocError)
    def refuse(_: fastapi.Request, error: DnocError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 400)

    @app.exception_handler(RequestValidationError)
    def refuse_form(_: fastapi.Request, error: RequestValidationError) -> JSONResponse:
        faults = (f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
        return JSONResponse({"detail": " ".join(faults)}, 422)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Answers once the models are loaded, with the number of photos that are waiting."""
        return {"status": "ok", "version": __version__, "waiting": batcher.waiting}

    @app.post("/caption", responses=_REFUSALS)
    async def caption(
        upload: Annotated[Upload, Form(media_type="multipart/form-data")],
    ) -> dict[str, Any]:
        """Describes one photo. The answer has the keys of a row of `dnoc caption`'s `.jsonl`."""
        photo, name = await upload.photo.read(), upload.photo.filename or ""
        await run_in_threadpool(_check_header, photo)
        try:
            future = await run_in_threadpool(batcher.submit, photo, upload.options())
        except queue.Full:
            cause = f"The queue is full, with {batcher.capacity} photo(s). Try again soon."
            raise HTTPException(503, cause, {"Retry-After": "5"}) from None
        if (result := await asyncio.wrap_future(future)).caption is None:
            raise result.error or AssertionError("A result has a caption or an error.")
        return json_row(Sample(name, name), result.caption)

    return app
