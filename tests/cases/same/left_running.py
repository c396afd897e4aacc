"""A helper is meant to outlive the program."""

import asyncio
import subprocess


async def main():
    subprocess.Popen("sleep 0.5; echo late > helper.txt", shell=True)


asyncio.run(main())
