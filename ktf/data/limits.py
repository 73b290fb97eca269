"""Bounds on input, set well above real use. Anything beyond them is refused before it costs much."""

from ktf.errors import UserError

MAX_ANSWERS_PER_STUDENT = 1_000_000
MAX_SKILLS_PER_ITEM = 64
MAX_ID_LENGTH = 4096
MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 64 << 20
MAX_EXPANSION = 200  # logs compress 5 to 50 times
MAX_EXPANDED_BYTES = 16 << 30
ALWAYS_EXPANDED_BYTES = 64 << 20


def check_expansion(name: str, packed: int, expanded: int) -> None:
    """Refuse compressed data that unpacks to far more than a real log would."""
    if expanded > min(MAX_EXPANDED_BYTES, max(ALWAYS_EXPANDED_BYTES, MAX_EXPANSION * packed)):
        raise UserError(
            f"{name} is past the limit on decompressed size: {MAX_EXPANSION} times its own size, and at most "
            f"{MAX_EXPANDED_BYTES >> 30} GB. If it really is a log, unpack it or save it as CSV first."
        )
