"""The least that a script can do: FILE CONNECTIONS. It keeps nothing."""

import asyncio
import json
import sys
from pathlib import Path

from openai import AsyncOpenAI


async def main(file, connections):
    rows = map(json.loads, Path(file).read_text().splitlines())

    async def work(client):
        for row in rows:
            messages = [{"role": "user", "content": row["input"]}]
            await client.chat.completions.create(model="m", messages=messages, max_tokens=128)

    async with AsyncOpenAI() as client:
        await asyncio.gather(*(work(client) for _ in range(int(connections))))


asyncio.run(main(*sys.argv[1:]))
