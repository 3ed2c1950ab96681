"""Which links in a reply may be opened."""


def is_web_address(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))
