"""A light closed-loop HTTP client, so that the load takes little of the CPU that is being measured."""

import asyncio
import json
import re
import time


def post_all(port: int, path: str, bodies: list, headers: dict, clients: int = 16) -> list[tuple[int, float]]:
    """POST each body once, as JSON unless it is bytes. Return (status, seconds) for each."""
    extra = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    start = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Type: application/json\r\n{extra}"
    encoded = (body if isinstance(body, bytes) else json.dumps(body, ensure_ascii=False).encode() for body in bodies)
    requests = iter([f"{start}Content-Length: {len(data)}\r\n\r\n".encode() + data for data in encoded])
    results = []

    async def client() -> None:
        writer = None
        for request in requests:
            began = time.perf_counter()
            if writer is None:
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(request)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            results.append((int(head[9:12]), time.perf_counter() - began))
            if b"connection: close" in head:
                writer.close()
                writer = None
        if writer:
            writer.close()

    async def run() -> None:
        await asyncio.wait_for(asyncio.gather(*(client() for _ in range(clients))), 120)

    asyncio.run(run())
    return results
