"""Serving with a limit on open connections, so that idle ones cannot use up the files that the run needs."""

import asyncio
import resource
import socket

from aiohttp import web

_MOST = 1024
_SHARE_OF_FILES = 0.25
_ACCEPTED_AT_ONCE = 16  # a few such groups are open before the first of them is counted


async def serve(handlers: web.Server, listener: socket.socket) -> asyncio.Server:
    """At the limit, the oldest connection makes way for a new one. A browser opens another by itself."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    limit = _MOST if files == resource.RLIM_INFINITY else min(_MOST, int(files * _SHARE_OF_FILES))

    def admit() -> web.RequestHandler:
        transports = [handler.transport for handler in handlers.connections if handler.transport]
        for transport in transports[:-limit]:
            transport.abort()
        return handlers()

    server = await asyncio.get_running_loop().create_server(admit, sock=listener, backlog=_ACCEPTED_AT_ONCE)
    listener.listen(socket.SOMAXCONN)  # asyncio gives the same number to the queue of those waiting, which is free
    return server
