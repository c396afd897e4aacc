"""The other end of a socket pair is with a process that is no child any more."""

import asyncio
import socket
import subprocess


async def main():
    ours, theirs = socket.socketpair()
    subprocess.run("(sleep 1; echo ready) &", shell=True, stdout=theirs)
    reader, _writer = await asyncio.open_connection(sock=ours)
    print(await reader.readline())


asyncio.run(main())
