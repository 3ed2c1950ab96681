"""Which links in a reply may be opened."""


def is_web_address(address: str) -> bool:
    """Return whether a link is HTTP or HTTPS. No other scheme is ever opened."""
    return address.lower().startswith(("http://", "https://"))
