"""How punctually 2,000 checks start while a tenth of them hang, as seen by the server that they ask."""

import asyncio
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress

import psutil
import sqlalchemy as sa

from benchmarks.figures import Figure
from benchmarks.scratch import scratch_installation
from jobhost.checks.models import checks
from tests.support.basics import free_port
from tests.support.installation import Installation

CHECKS = 2000
INTERVAL = 10
TURNS = 3


async def watch(port: int, installation: Installation) -> tuple[dict[int, list[float]], float]:
    """When each check's requests arrived, and the percentage of a core that the workers took."""
    arrivals = defaultdict(list)

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError, asyncio.IncompleteReadError):  # At the stop.
            number = int((await reader.readuntil(b"\r\n\r\n")).split()[1][1:])
            arrivals[number].append(time.monotonic())
            if number % 10:
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nOK")
            await reader.read()

    async with await asyncio.start_server(answer, "127.0.0.1", port, backlog=CHECKS):
        server = await asyncio.to_thread(installation.gunicorn)
        workers = [psutil.Process(pid) for pid in server.workers()]
        for worker in workers:
            worker.cpu_percent()
        async with asyncio.timeout(INTERVAL * (TURNS + 3)):
            while sum(len(times) >= TURNS for times in arrivals.values()) < CHECKS:
                await asyncio.sleep(0.5)
        load = sum(worker.cpu_percent() for worker in workers)
        await asyncio.to_thread(server.stop)
    return arrivals, load


def lateness(times: list[float]) -> list[float]:
    """Against a strict timetable through the most punctual request, so that drift counts as lateness."""
    offsets = sorted(at - turn * INTERVAL for turn, at in enumerate(times))
    return [each - offsets[0] for each in offsets[1:]]


def define_checks(installation: Installation, port: int) -> None:
    entry = '[checks.site-{0}]\nurl = "http://127.0.0.1:{1}/{0}"\ninterval = {2}\nexpect_text = "OK"\n'
    (installation.folder / "checks.toml").write_text("".join(entry.format(n, port, INTERVAL) for n in range(CHECKS)))
    installation.run("jobhost", "apply", "checks.toml", check=True)


def measure() -> Iterator[Figure]:
    for database in ("SQLite", "PostgreSQL"):
        with scratch_installation(database) as installation:
            define_checks(installation, port := free_port())
            arrivals, load = asyncio.run(watch(port, installation))
            assert len(installation.query(sa.select(checks.c.id).where(checks.c.state == "up"))) == CHECKS * 0.9
        late = statistics.quantiles([each for times in arrivals.values() for each in lateness(times)], n=100)[-1]
        work = f"{CHECKS:,} checks, each every {INTERVAL} s, a tenth hanging, {database}"
        yield Figure(f"{work}: 99% start within", late * 1000, "ms", under=1000)
        yield Figure("The workers' share of one core meanwhile", load, "%")
