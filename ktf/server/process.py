"""Running the application as a process."""

import gc
import signal
import socket
import sys

import uvicorn

from ktf.server.address import url
from ktf.server.app import create_app
from ktf.server.limits import SHUTDOWN_SECONDS
from ktf.tracer import Tracer

_IDLE_SECONDS = 75  # longer than load balancers usually keep an idle connection, so that they close it first


def serve(tracer: Tracer, listener: socket.socket, token: str | None) -> None:
    """Answer requests until SIGTERM or SIGINT, and then finish those in flight."""
    config = uvicorn.Config(
        create_app(tracer, token),
        access_log=False,  # a path or a query could hold an id
        log_level="warning",
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    server = uvicorn.Server(config)
    # Uvicorn raises the signal again once it has finished, which by default would end the process as a failure.
    signal.signal(signal.SIGTERM, server.handle_exit)
    gc.freeze()  # a full collection would walk all of TensorFlow's objects, and stall every request meanwhile
    listener.listen(config.backlog)
    print(f"Serving {tracer.name} at {url(listener)} (the API is described at /docs)", file=sys.stderr, flush=True)
    server.run([listener])
