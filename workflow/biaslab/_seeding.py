"""One independent random stream for each seed and purpose."""

import hashlib


def derive_seed(seed: int, purpose: str) -> int:
    """A 63-bit seed that is the same on every platform and in every process."""
    digest = hashlib.sha256(f"{seed}/{purpose}".encode()).digest()
    return int.from_bytes(digest[:8], "little") >> 1
