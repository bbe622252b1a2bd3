"""The example web service, over loopback."""

import asyncio
import io
import socket
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest
import soundfile
import soxr

import samevoice as sv


@pytest.fixture
def address(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-u",
        Path(__file__).parents[1] / "examples/service.py",
        tmp_path / "people.db",
        str(port),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert b"Running" in server.stdout.readline()
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def test_concurrent_requests_each_get_their_own_answer(address, clips):
    files = {name: (clips / f"{name}.ogg").read_bytes() for name in ("a1", "a2", "b")}

    async def post(session, path, body):
        async with session.post(path, data=body) as response:
            return response.status, await response.json()

    def on_the_line(clip, container):
        samples = soxr.resample(sv.Audio.from_bytes(files[clip]).samples, 16000, 8000)
        soundfile.write(payload := io.BytesIO(), samples, 8000, "ULAW", format=container)
        return payload.getvalue()

    async def call(session, clip):
        payload = on_the_line(clip, "RAW")
        async with session.ws_connect("/people/caller/stream") as websocket:
            for first in range(0, len(payload), 160):
                await websocket.send_bytes(payload[first : first + 160])
            await websocket.send_str("end")
            return [message.json()["accepted"] async for message in websocket]

    async def use():
        async with aiohttp.ClientSession(address) as session:
            added = await asyncio.gather(*(post(session, "/people/a", files["a1"]) for _ in range(6)))
            assert sorted(answer["recordings"] for _, answer in added) == [1, 2, 3, 4, 5, 6]
            await post(session, "/people/caller", on_the_line("a1", "WAV"))
            checks = [post(session, "/people/a/verify", files[clip]) for clip in ["a2", "b"] * 6]
            own, other, *answers = await asyncio.gather(call(session, "a2"), call(session, "b"), *checks)
            assert [answer["accepted"] for _, answer in answers] == [True, False] * 6
            assert (own[-1], other[-1], any(other)) == (True, False, False)
            assert (await post(session, "/people/a", files["b"]))[0] == 400
            assert (await post(session, "/people/a/verify", b"no audio"))[0] == 400
            assert (await session.delete("/people/a")).status == 204
            assert (await post(session, "/people/a/verify", files["a2"]))[0] == 404

    asyncio.run(asyncio.wait_for(use(), 120))
