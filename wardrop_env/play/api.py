"""The HTTP interface.

Tokens travel in the `Authorization` header, and in links after the `#`, which browsers do not
send. So no token is ever part of a logged address. Handlers run one at a time on the event loop.
"""

import asyncio
import hmac
import logging
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from starlette.datastructures import Headers

from wardrop_env.base.tables import csv_bytes
from wardrop_env.play import views
from wardrop_env.play.experiment import Experiment, Person, RefusedError

_PAGES = Path(__file__).parent / "pages"
_MOST_BYTES = 16_384
_LONGEST_WAIT = 20.0  # seconds that a player's request for news is held
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Joining(_Body):
    name: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\p{Cc}]{1,40}$")]
    nonce: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]


class Move(_Body):
    round: int
    split: list[Annotated[float, Field(ge=0, le=1)]]


class Order(_Body):
    action: Literal["start", "pause", "finish", "close", "timer"]
    round: int = 0
    seconds: Annotated[float, Field(ge=0, le=86_400)] = 0


class _Guard:
    """Refuses a large body before reading it, and adds the security headers."""

    def __init__(self, app: Any) -> None:
        self.app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        async def with_headers(message: Any) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        app = self.app
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            if "transfer-encoding" in headers:
                app = JSONResponse({"detail": "State the length of the request."}, 411)
            elif int(headers.get("content-length", 0)) > _MOST_BYTES:
                app = JSONResponse({"detail": "The request is too large."}, 413)
        await app(scope, receive, with_headers)


class _News:
    """Wakes waiting players when the experiment's version changes."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment, self._told, self._event = experiment, experiment.version, asyncio.Event()

    def tell(self) -> None:
        if self._told != self._experiment.version:
            self._event.set()
            self._told, self._event = self._experiment.version, asyncio.Event()

    async def wait(self, version: int) -> None:
        if version == self._experiment.version:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LONGEST_WAIT):
                    await self._event.wait()

    async def keep_time(self) -> None:
        while True:
            await asyncio.sleep(0.02)
            try:
                self._experiment.close_if_due()
            except Exception:  # such as a full disk; the round stays open
                logging.getLogger(__name__).exception("could not close the round")
                await asyncio.sleep(5)
            self.tell()


def make_app(experiment: Experiment) -> FastAPI:
    news, maps = _News(experiment), views.Maps(experiment)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        clock = asyncio.create_task(news.keep_time())
        yield
        clock.cancel()

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.add_middleware(_Guard)
    app.mount("/pages", StaticFiles(directory=_PAGES))

    def token(request: Request) -> str:
        return request.headers.get("authorization", "").removeprefix("Bearer ")

    def holder_of(link: str) -> Any:
        async def check(request: Request) -> None:
            if not hmac.compare_digest(
                token(request).encode(), experiment.store.facts[link].encode()
            ):
                raise HTTPException(403, f"This is not the {link} link of this game.")

        return [Depends(check)]

    def seated(request: Request) -> Person:
        if (person := experiment.by_token.get(token(request))) is None:
            raise HTTPException(403, "This link has no seat in this game.")
        return person

    @app.exception_handler(ValueError)
    async def refuse(_: Request, error: ValueError) -> Response:
        return JSONResponse({"detail": str(error)}, 409 if isinstance(error, RefusedError) else 422)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        return JSONResponse({"detail": f"Malformed request: {error.errors()[0]['msg']}."}, 422)

    @app.get("/")
    async def player_page() -> Response:
        return FileResponse(_PAGES / "player.html")

    @app.get("/host")
    async def host_page() -> Response:
        return FileResponse(_PAGES / "host.html")

    @app.post("/api/join", dependencies=holder_of("join"))
    async def join(body: Joining) -> Response:
        return JSONResponse({"token": experiment.join(body.name, body.nonce).token})

    @app.get("/api/map")
    async def own_map(request: Request) -> Response:
        return JSONResponse(maps.of(experiment.pair_of(seated(request).seat)))

    @app.get("/api/state")
    async def state(
        request: Request, version: int = 0, since: Annotated[int, Query(ge=1)] = 1
    ) -> Response:
        person = seated(request)
        await news.wait(version)
        return JSONResponse(views.for_player(experiment, person, since))

    @app.post("/api/move")
    async def move(request: Request, body: Move) -> Response:
        experiment.move(seated(request), body.round, body.split)
        news.tell()
        return JSONResponse({"round": body.round})

    @app.get("/api/host", dependencies=holder_of("host"))
    async def overview() -> Response:
        return JSONResponse(views.for_host(experiment))

    @app.post("/api/host", dependencies=holder_of("host"))
    async def order(body: Order) -> Response:
        if body.action == "close":
            experiment.close_round(body.round)
        elif body.action == "timer":
            experiment.set_timer(body.seconds)
        else:
            getattr(experiment, body.action)()
        news.tell()
        return JSONResponse(views.for_host(experiment))

    @app.get("/api/host/fits", dependencies=holder_of("host"))
    async def fits() -> Response:
        rows = await asyncio.to_thread(experiment.log().fits, range(len(experiment.people)))
        return JSONResponse(
            [
                {
                    k: None if isinstance(v, float) and not math.isfinite(v) else v
                    for k, v in row.items()
                }
                for row in rows
            ]
        )

    @app.get("/api/host/log.csv", dependencies=holder_of("host"))
    async def export() -> Response:
        log = experiment.log()
        return Response(
            await asyncio.to_thread(lambda: csv_bytes(log.to_frame())), media_type="text/csv"
        )

    return app
