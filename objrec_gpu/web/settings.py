"""The settings of `objrec serve`, beyond those of indexing and querying."""

import re
from dataclasses import dataclass, field

from objrec_gpu.core.errors import UsageError, require_range
from objrec_gpu.engine.compose import register_schema
from objrec_gpu.engine.settings import Settings

NEEDS_TOKEN = "would let other machines read and change the index. Set a secret in OBJREC_TOKEN, or as token=."


@dataclass
class ServeSettings(Settings):
    host: str = "127.0.0.1"  # the address to listen on. Any but loopback needs a token
    port: int = 8000  # 0 for any that is free
    token: str | None = field(default=None, repr=False)  # that every call of the API must then carry
    names: list[str] = field(default_factory=list)  # further host names by which the server is reached
    upload_mb: int = 64  # in one request

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("port", self.port, 0, 65_535)
        require_range("upload_mb", self.upload_mb, 1, 1024)
        if self.token and not re.fullmatch(r"[!-~]+", self.token):
            raise UsageError("The token travels in a header. Use ASCII letters, digits and punctuation, and no space.")
        if self.names and not self.token:
            raise UsageError(f"names= {NEEDS_TOKEN}")


register_schema("serve", ServeSettings)
