"""Bounds on one request, and on how much work may wait."""

MAX_BODY_BYTES = 4 << 20
MAX_HISTORY = 20_000
MAX_EXPLAINED_HISTORY = 5_000
MAX_ITEMS = 20_000
MAX_RECOMMENDATIONS = 1_000

MAX_PENDING = 128  # requests being read, waiting or being worked on
BODY_SECONDS = 10.0  # for a body to arrive
WAIT_SECONDS = 1.0  # for a request's turn to come
SHUTDOWN_SECONDS = 25  # inside the 30 that Kubernetes allows by default
