"""A web service for speaker verification. It needs `pip install aiohttp`.

    python examples/service.py people.db [PORT]

    POST    /people/NAME          enroll; the body is an audio file
    POST    /people/NAME/verify   verify; likewise
    DELETE  /people/NAME          erase the person
    GET     /people/NAME/stream   a WebSocket: send 8 kHz µ-law bytes, and get the result whenever it changes;
                                  then send any text, and get the final result

It has no login, so it listens on this machine alone. Put it behind your own.
"""

import argparse
import asyncio
import contextlib
import dataclasses

from aiohttp import web
from aiohttp.typedefs import Handler

import samevoice as sv

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("gallery", help="The file that keeps the people. A missing one is created.")
parser.add_argument("port", type=int, nargs="?", default=8080)
arguments = parser.parse_args()

people = sv.Gallery(arguments.gallery)
routes = web.RouteTableDef()


# The core releases the GIL, so threads keep the server responsive and use every core.
@routes.post("/people/{name}")
async def enroll(request: web.Request) -> web.Response:
    audio = await asyncio.to_thread(sv.Audio.from_bytes, await request.read())
    person = await asyncio.to_thread(people.add, request.match_info["name"], audio)
    return web.json_response({"recordings": person.recordings, "speech_seconds": person.speech_seconds})


@routes.post("/people/{name}/verify")
async def verify(request: web.Request) -> web.Response:
    audio = await asyncio.to_thread(sv.Audio.from_bytes, await request.read())
    return web.json_response(
        dataclasses.asdict(await asyncio.to_thread(people.verify, request.match_info["name"], audio))
    )


@routes.delete("/people/{name}")
async def remove(request: web.Request) -> web.Response:
    await asyncio.to_thread(people.remove, request.match_info["name"])
    return web.Response(status=204)


@routes.get("/people/{name}/stream")
async def stream(request: web.Request) -> web.WebSocketResponse:
    person = await asyncio.to_thread(people.__getitem__, request.match_info["name"])
    call = sv.load("general-2").stream(person, 8000, encoding="mulaw", window=8)
    socket, sent = web.WebSocketResponse(), None
    await socket.prepare(request)
    async for message in socket:
        if message.type == web.WSMsgType.TEXT:
            with contextlib.suppress(sv.NoSpeechError):
                await socket.send_json(dataclasses.asdict(await asyncio.to_thread(call.finish)))
        if message.type != web.WSMsgType.BINARY:
            break
        if (result := await asyncio.to_thread(call.push, message.data)) is not sent:
            await socket.send_json(dataclasses.asdict(sent := result))
    return socket


@web.middleware
async def explain_mistakes(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except sv.SamevoiceError as error:
        return web.json_response({"error": str(error)}, status=404 if isinstance(error, KeyError) else 400)


application = web.Application(middlewares=[explain_mistakes], client_max_size=20_000_000)
application.add_routes(routes)
web.run_app(application, host="127.0.0.1", port=arguments.port)
