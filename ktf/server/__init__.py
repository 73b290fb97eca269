"""Live tracing over HTTP. The server keeps nothing about students: each request carries a history or a state."""
