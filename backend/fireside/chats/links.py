"""Which links in a reply may be opened."""

import re

_ENDS_AN_ADDRESS = r'\s<>"\u3001-\u3003\u3008-\u3011\uff01-\uff0f\uff1a-\uff1f'
BARE_ADDRESS = re.compile(rf"(https?://[^{_ENDS_AN_ADDRESS}]*[^{_ENDS_AN_ADDRESS}.,;:!?)'])")


def is_web_address(address: str) -> bool:
    """Return whether a link is HTTP or HTTPS. No other scheme is ever opened."""
    return address.lower().startswith(("http://", "https://"))
