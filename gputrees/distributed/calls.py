"""Call all actors at once, over Dask's connections, and wait for their answers.

An `Actor` would pass each message through three more threads, and with a message for each layer
their waking would take a sixth of a round.
"""

import asyncio
import math
import time
from collections import deque
from typing import Any

from .cluster import LOOK_SECONDS, Cluster, dask

BRIEF_SECONDS = 0.1  # if recent calls were as short, the next may hold up a worker's event loop
RECENT_CALLS = 32


class Calls:
    """`futures` has each actor's, by its worker's address."""

    def __init__(self, cluster: Cluster, futures: dict[str, Any]) -> None:
        self.cluster = cluster
        self.futures = futures
        self.seconds = deque([math.inf], maxlen=RECENT_CALLS)
        self.run = cluster.client.sync
        if cluster.worker:  # a task's thread has no event loop, while a notebook's has
            runner = cluster.engaged.enter_context(asyncio.Runner())
            self.run = lambda function, *arguments: runner.run(function(*arguments))
        security = cluster.client.connection_args
        self.lines = {at: dask().rpc(at, connection_args=security) for at in futures}
        for line in self.lines.values():
            cluster.engaged.callback(self.run, line.close_rpc)

    async def call_one(self, address: str, name: str, arguments: tuple[Any, ...]) -> Any:
        key, worker = self.futures[address].key, self.cluster.worker
        if worker and worker.address == address:
            await asyncio.sleep(0)  # until the others' messages are on their way
            return getattr(worker.state.actors[key], name)(*arguments)
        way = {"separate_thread": max(self.seconds) > BRIEF_SECONDS}
        reply = await self.lines[address].actor_execute(
            actor=key, function=name, args=arguments, kwargs=way
        )
        if reply["status"] != "OK":
            raise reply["exception"]
        return reply["result"]

    async def call_all(self, name: str, arguments: tuple[Any, ...]) -> list[Any]:
        calls = [asyncio.create_task(self.call_one(at, name, arguments)) for at in self.futures]
        try:
            while (await asyncio.wait(calls, timeout=LOOK_SECONDS))[1]:
                self.cluster.check_wanted()
                if any(future.status != "finished" for future in self.futures.values()):
                    raise OSError("The scheduler has lost an actor.")
            return [call.result() for call in calls]
        finally:
            for call in calls:
                call.cancel()
            await asyncio.gather(*calls, return_exceptions=True)

    def __call__(self, name: str, *arguments: Any) -> list[Any]:
        start = time.monotonic()
        answers = self.run(self.call_all, name, arguments)
        self.seconds.append(time.monotonic() - start)
        return answers
